// SPDX-License-Identifier: GPL-2.0-only
/* Functions that encrypt a buffer, each with one common mistake, and some without. */

#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <sgcrypt_function.h>

#include "sgbuf.h"

typedef void builder_t(struct scatterlist *sgl, const void *buf, size_t len);

static struct page *page_of(const void *buf)
{
	struct scatterlist sg;

	sgbuf_step(&sg, buf, 1, SGBUF_PER_PAGE);
	return sg_page(&sg);
}

static void build_right(struct scatterlist *sgl, const void *buf, size_t len)
{
	sgbuf_fill(sgl, len / PAGE_SIZE + 2, buf, len, SGBUF_PER_PAGE);
}

static void build_set_buf(struct scatterlist *sgl, const void *buf, size_t len)
{
	sg_init_one(sgl, buf, len);
}

static void build_one_page(struct scatterlist *sgl, const void *buf, size_t len)
{
	sg_init_table(sgl, 1);
	sg_set_page(sgl, page_of(buf), len, offset_in_page(buf));
}

static void build_no_offset(struct scatterlist *sgl, const void *buf, size_t len)
{
	build_right(sgl, PTR_ALIGN_DOWN(buf, PAGE_SIZE), len);
}

static void build_one_short(struct scatterlist *sgl, const void *buf, size_t len)
{
	build_right(sgl, buf, len);
	sg_mark_end(&sgl[len / PAGE_SIZE]);
}

static int run(builder_t *build, bool decrypt, const u8 *key, u8 *iv, const void *src, void *dst,
	       size_t len)
{
	struct crypto_skcipher *tfm = crypto_alloc_skcipher("cbc(aes)", 0, 0);
	size_t room = len / PAGE_SIZE + 2;
	struct skcipher_request *req;
	struct scatterlist *sgl;
	DECLARE_CRYPTO_WAIT(wait);
	int err;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	req = skcipher_request_alloc(tfm, GFP_KERNEL);
	sgl = kvcalloc(2 * room, sizeof(*sgl), GFP_KERNEL);
	err = req && sgl ? crypto_skcipher_setkey(tfm, key, 32) : -ENOMEM;
	if (!err && len) {
		build(sgl, src, len);
		build(sgl + room, dst, len);
		skcipher_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, crypto_req_done, &wait);
		skcipher_request_set_crypt(req, sgl, sgl + room, len, iv);
		err = crypto_wait_req(decrypt ? crypto_skcipher_decrypt(req) :
						crypto_skcipher_encrypt(req), &wait);
	}
	kvfree(sgl);
	skcipher_request_free(req);
	crypto_free_skcipher(tfm);
	return err;
}

#define ENCRYPTS(name)									\
	static int name(const u8 *key, u8 *iv, const void *src, void *dst, size_t len)	\
	{										\
		return run(build_##name, false, key, iv, src, dst, len);		\
	}										\
	SGCRYPT_ENCRYPT_FUNCTION(name, "cbc(aes)", 32)

ENCRYPTS(right);
ENCRYPTS(set_buf);
ENCRYPTS(one_page);
ENCRYPTS(no_offset);
ENCRYPTS(one_short);

static int page_by_page(bool restart, const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	size_t done;
	int err = 0;
	u8 copy[16];

	for (done = 0; done < len && !err; done += PAGE_SIZE)
		err = right(key, restart ? memcpy(copy, iv, 16) : iv, src + done, dst + done,
			    min_t(size_t, len - done, PAGE_SIZE));
	return err;
}

static int iv_restarted(const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	return page_by_page(true, key, iv, src, dst, len);
}
SGCRYPT_ENCRYPT_FUNCTION(iv_restarted, "cbc(aes)", 32);

static int right_in_pieces(const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	return page_by_page(false, key, iv, src, dst, len);
}
SGCRYPT_ENCRYPT_FUNCTION(right_in_pieces, "cbc(aes)", 32);

static int right_bounced(const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	u8 *bounce = kvmalloc(len, GFP_KERNEL);
	int err = -ENOMEM;

	if (bounce)
		err = run(build_right, true, key, iv, memcpy(bounce, src, len), bounce, len);
	if (!err)
		memcpy(dst, bounce, len);
	kvfree(bounce);
	return err;
}
SGCRYPT_DECRYPT_FUNCTION(right_bounced, "cbc(aes)", 32);

MODULE_DESCRIPTION("Mistakes in building a scatterlist");
MODULE_LICENSE("GPL");
