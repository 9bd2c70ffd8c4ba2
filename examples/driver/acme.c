// SPDX-License-Identifier: GPL-2.0-only
/*
 * A driver for an imaginary engine whose ring holds 20 descriptors. It passes the
 * kernel's self-tests, and drops the rest of any longer list.
 *
 *	sgcrypt check --module examples/driver
 *	sgcrypt check --module examples/driver --param fixed=1
 */

#include <crypto/aes.h>
#include <crypto/internal/skcipher.h>
#include <linux/module.h>
#include <linux/scatterlist.h>

#define RING_SIZE 20

static bool fixed;
module_param(fixed, bool, 0);
MODULE_PARM_DESC(fixed, "Do in software what the ring cannot hold");

/* The bytes of a request that its first RING_SIZE entries hold. */
static unsigned int ring_bytes(struct skcipher_request *req)
{
	struct scatterlist *sg = req->src;
	unsigned int bytes = 0, i;

	for (i = 0; sg && i < RING_SIZE; i++, sg = sg_next(sg))
		bytes += sg->length;
	return round_down(min(bytes, req->cryptlen), AES_BLOCK_SIZE);
}

/* The kernel's own cipher stands in for the engine. */
static int acme_run(struct skcipher_request *req, int (*engine)(struct skcipher_request *))
{
	struct crypto_sync_skcipher **soft = crypto_skcipher_ctx(crypto_skcipher_reqtfm(req));

	SYNC_SKCIPHER_REQUEST_ON_STACK(job, *soft);

	if (req->cryptlen % AES_BLOCK_SIZE)
		return -EINVAL;
	skcipher_request_set_sync_tfm(job, *soft);
	skcipher_request_set_callback(job, req->base.flags, NULL, NULL);
	skcipher_request_set_crypt(job, req->src, req->dst, fixed ? req->cryptlen : ring_bytes(req),
				   req->iv);
	return engine(job);
}

static int acme_encrypt(struct skcipher_request *req)
{
	return acme_run(req, crypto_skcipher_encrypt);
}

static int acme_decrypt(struct skcipher_request *req)
{
	return acme_run(req, crypto_skcipher_decrypt);
}

static int acme_setkey(struct crypto_skcipher *tfm, const u8 *key, unsigned int length)
{
	struct crypto_sync_skcipher **soft = crypto_skcipher_ctx(tfm);

	return crypto_sync_skcipher_setkey(*soft, key, length);
}

static int acme_init_tfm(struct crypto_skcipher *tfm)
{
	struct crypto_sync_skcipher **soft = crypto_skcipher_ctx(tfm);

	*soft = crypto_alloc_sync_skcipher("cbc(aes)", 0, CRYPTO_ALG_NEED_FALLBACK);
	return PTR_ERR_OR_ZERO(*soft);
}

static void acme_exit_tfm(struct crypto_skcipher *tfm)
{
	struct crypto_sync_skcipher **soft = crypto_skcipher_ctx(tfm);

	crypto_free_sync_skcipher(*soft);
}

static struct skcipher_alg acme_alg = {
	.base.cra_name = "cbc(aes)",
	.base.cra_driver_name = "cbc-acme",
	.base.cra_priority = 1,
	.base.cra_flags = CRYPTO_ALG_NEED_FALLBACK,
	.base.cra_blocksize = AES_BLOCK_SIZE,
	.base.cra_ctxsize = sizeof(struct crypto_sync_skcipher *),
	.base.cra_module = THIS_MODULE,
	.min_keysize = AES_MIN_KEY_SIZE,
	.max_keysize = AES_MAX_KEY_SIZE,
	.ivsize = AES_BLOCK_SIZE,
	.init = acme_init_tfm,
	.exit = acme_exit_tfm,
	.setkey = acme_setkey,
	.encrypt = acme_encrypt,
	.decrypt = acme_decrypt,
};

static int __init acme_init(void)
{
	return crypto_register_skcipher(&acme_alg);
}
module_init(acme_init);

static void __exit acme_exit(void)
{
	crypto_unregister_skcipher(&acme_alg);
}
module_exit(acme_exit);

MODULE_DESCRIPTION("An example of a driver with a fault");
MODULE_LICENSE("GPL");
