// SPDX-License-Identifier: GPL-2.0-only
/* sgbuf in a module: the SHA-256 of a megabyte of vmalloc memory, in one request. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <crypto/hash.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "sgbuf.h"

static int hash_buffer(struct crypto_ahash *tfm, const void *buf, size_t len, u8 *digest)
{
	struct ahash_request *req = ahash_request_alloc(tfm, GFP_KERNEL);
	DECLARE_CRYPTO_WAIT(wait);
	struct sg_table table;
	int err = sgbuf_alloc_table(&table, buf, len, SGBUF_MERGE, GFP_KERNEL);

	if (!err && req) {
		ahash_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP | CRYPTO_TFM_REQ_MAY_BACKLOG,
					   crypto_req_done, &wait);
		ahash_request_set_crypt(req, table.sgl, digest, len);
		sgbuf_begin(buf, len);
		err = crypto_wait_req(crypto_ahash_digest(req), &wait);
	}
	sg_free_table(&table);
	ahash_request_free(req);
	return req ? err : -ENOMEM;
}

static int __init hash_buffer_init(void)
{
	struct crypto_ahash *tfm = crypto_alloc_ahash("sha256", 0, 0);
	int err = -ENOMEM;
	u8 digest[32];
	u8 *buf;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	buf = vmalloc(SZ_1M + 100);
	if (buf)
		err = hash_buffer(tfm, memset(buf + 100, 'a', SZ_1M), SZ_1M, digest);
	if (!err)
		pr_info("%*phN\n", (int)sizeof(digest), digest);
	vfree(buf);
	crypto_free_ahash(tfm);
	return err;
}
module_init(hash_buffer_init);

static void __exit hash_buffer_exit(void)
{
}
module_exit(hash_buffer_exit);

MODULE_DESCRIPTION("An example of sgbuf");
MODULE_LICENSE("GPL");
