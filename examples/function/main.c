// SPDX-License-Identifier: GPL-2.0-only
/*
 * A function that encrypts whatever buffer it is handed: broken, and fixed.
 *
 *	sgcrypt check --module examples/function
 */

#include <crypto/skcipher.h>
#include <linux/module.h>
#include <sgcrypt_function.h>

#include "sgbuf.h"

static int seal_lists(const u8 *key, u8 *iv, struct scatterlist *src, struct scatterlist *dst,
		      size_t len)
{
	/* Synchronous, since the buffers may be on a stack, which DMA must not touch. */
	struct crypto_sync_skcipher *tfm = crypto_alloc_sync_skcipher("cbc(aes)", 0, 0);
	int err;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	err = crypto_sync_skcipher_setkey(tfm, key, 32);
	if (!err) {
		SYNC_SKCIPHER_REQUEST_ON_STACK(req, tfm);

		skcipher_request_set_sync_tfm(req, tfm);
		skcipher_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, NULL, NULL);
		skcipher_request_set_crypt(req, src, dst, len, iv);
		err = crypto_skcipher_encrypt(req);
	}
	crypto_free_sync_skcipher(tfm);
	return err;
}

/* Right for kmalloc memory only. */
static int seal_broken(const u8 *key, u8 *iv, const void *src, void *dst, size_t len)
{
	struct scatterlist in, out;

	sg_init_one(&in, src, len);
	sg_init_one(&out, dst, len);
	return seal_lists(key, iv, &in, &out, len);
}
SGCRYPT_ENCRYPT_FUNCTION(seal_broken, "cbc(aes)", 32);

static int seal_fixed(const u8 *key, u8 *iv, const void *src, void *dst, size_t len)
{
	struct sg_table in, out = {};
	int err;

	err = sgbuf_alloc_table(&in, src, len, SGBUF_PER_PAGE, GFP_KERNEL) ?:
	      sgbuf_alloc_table(&out, dst, len, SGBUF_PER_PAGE, GFP_KERNEL);
	if (!err && len) {
		sgbuf_begin(src, len);
		sgbuf_begin(dst, len);
		err = seal_lists(key, iv, in.sgl, out.sgl, len);
		sgbuf_end(dst, len);
	}
	sg_free_table(&in);
	sg_free_table(&out);
	return err;
}
SGCRYPT_ENCRYPT_FUNCTION(seal_fixed, "cbc(aes)", 32);

MODULE_DESCRIPTION("An example of checking a function");
MODULE_LICENSE("GPL");
