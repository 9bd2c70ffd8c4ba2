// SPDX-License-Identifier: GPL-2.0-only
/* Functions that encrypt or hash a buffer, each with one common mistake, and some without. */

#include <linux/slab.h>
#include <linux/version.h>
#include <linux/vmalloc.h>
#include <sgcrypt_function.h>

#if LINUX_VERSION_CODE < KERNEL_VERSION(5, 11, 0)
#include <crypto/sha.h>
#else
#include <crypto/sha2.h>
#endif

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

/* Right for what it declares: one entry, from sg_init_one(). */
static int right_for_kmalloc(const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	return set_buf(key, iv, src, dst, len);
}
SGCRYPT_ENCRYPT_FUNCTION(right_for_kmalloc, "cbc(aes)", 32,
			 SGCRYPT_NO_STACK | SGCRYPT_NO_MODULE | SGCRYPT_NO_VMALLOC);

/* Its lists are right. */
static int wrong_key(const u8 *key, u8 *iv, const u8 *src, u8 *dst, size_t len)
{
	static const u8 other[32] = { 1 };

	return right(other, iv, src, dst, len);
}
SGCRYPT_ENCRYPT_FUNCTION(wrong_key, "cbc(aes)", 32);

/* The destination list has no room for the tag. */
static int no_tag_room(const u8 *key, u8 *iv, const void *ad, size_t ad_len, const void *src,
		       void *dst, size_t len)
{
	struct crypto_aead *tfm = crypto_alloc_aead("gcm(aes)", 0, CRYPTO_ALG_ASYNC);
	struct sgbuf in = {}, out = {};
	struct aead_request *req;
	int err;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	req = aead_request_alloc(tfm, GFP_KERNEL);
	err = req ? crypto_aead_setkey(tfm, key, 32) : -ENOMEM;
	err = err ?: sgbuf_map_aead(&in, ad, ad_len, src, len, SGBUF_READ, GFP_KERNEL) ?:
	      sgbuf_map_aead(&out, ad, ad_len, dst, len, SGBUF_WRITE, GFP_KERNEL);
	if (!err) {
		aead_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, NULL, NULL);
		aead_request_set_crypt(req, in.sgl, out.sgl, len, iv);
		aead_request_set_ad(req, ad_len);
		err = crypto_aead_encrypt(req);
	}
	sgbuf_unmap(&in);
	sgbuf_unmap(&out);
	aead_request_free(req);
	crypto_free_aead(tfm);
	return err;
}
SGCRYPT_SEAL_FUNCTION(no_tag_room, "gcm(aes)", 32, 16);

static int hash_in_steps(builder_t *build, const void *src, size_t len, u8 *digest)
{
	struct crypto_ahash *tfm = crypto_alloc_ahash("sha256", 0, CRYPTO_ALG_ASYNC);
	struct ahash_request *req;
	struct scatterlist *sgl;
	int err = -ENOMEM;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	req = ahash_request_alloc(tfm, GFP_KERNEL);
	sgl = kvcalloc(len / PAGE_SIZE + 2, sizeof(*sgl), GFP_KERNEL);
	if (req && sgl) {
		build(sgl, src, len);
		ahash_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, NULL, NULL);
		ahash_request_set_crypt(req, sgl, digest, len);
		err = crypto_ahash_init(req) ?: crypto_ahash_update(req);
	}
	if (!err) {
		ahash_request_set_crypt(req, NULL, digest, 0);
		err = crypto_ahash_final(req);
	}
	kvfree(sgl);
	ahash_request_free(req);
	crypto_free_ahash(tfm);
	return err;
}

static int right_update(const void *src, size_t len, u8 *digest)
{
	return hash_in_steps(build_right, src, len, digest);
}
SGCRYPT_HASH_FUNCTION(right_update, "sha256");

static int one_page_update(const void *src, size_t len, u8 *digest)
{
	return hash_in_steps(build_one_page, src, len, digest);
}
SGCRYPT_HASH_FUNCTION(one_page_update, "sha256", SGCRYPT_NO_STACK);

static int without_lists(const void *src, size_t len, u8 *digest)
{
	sha256(src, len, digest);
	return 0;
}
SGCRYPT_HASH_FUNCTION(without_lists, "sha256");

MODULE_DESCRIPTION("Mistakes in building a scatterlist");
MODULE_LICENSE("GPL");
