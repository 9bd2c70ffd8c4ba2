// SPDX-License-Identifier: GPL-2.0-only
/*
 * Loops that run in the kernel. Write "WAY SIZE COUNT" to the parameter "time", and read
 * the nanoseconds for each round from it. WAY is "cipher", "sgbuf" or "extract".
 */

#include <crypto/skcipher.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "sgbuf.h"

static unsigned long long nanoseconds;
/* Kept from one run to the next, so that every way meets the same pages. */
static struct kvec buffer;

static int time_cipher(struct scatterlist *sgl, size_t size, unsigned int count)
{
	struct crypto_skcipher *tfm = crypto_alloc_skcipher("cbc(aes)", 0, 0);
	struct skcipher_request *req;
	u8 key[16] = {}, iv[16] = {};
	DECLARE_CRYPTO_WAIT(wait);
	u64 start;
	int err;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	req = skcipher_request_alloc(tfm, GFP_KERNEL);
	err = req ? crypto_skcipher_setkey(tfm, key, sizeof(key)) : -ENOMEM;
	if (!err) {
		skcipher_request_set_callback(req, CRYPTO_TFM_REQ_MAY_SLEEP, crypto_req_done, &wait);
		skcipher_request_set_crypt(req, sgl, sgl, size, iv);
		for (start = ktime_get_ns(); count && !err; count--)
			err = crypto_wait_req(crypto_skcipher_encrypt(req), &wait);
		nanoseconds = ktime_get_ns() - start;
	}
	skcipher_request_free(req);
	crypto_free_skcipher(tfm);
	return err;
}

static int time_sgbuf(struct scatterlist *sgl, struct kvec *vec, unsigned int count)
{
	u64 start = ktime_get_ns();

	while (count--)
		if (sgbuf_fillv(sgl, PFN_UP(vec->iov_len), vec, 1, SGBUF_MERGE) <= 0)
			return -EIO;
	nanoseconds = ktime_get_ns() - start;
	return 0;
}

/* Its array is initialised once, outside the loop. */
static int time_extract(struct scatterlist *sgl, struct kvec *vec, unsigned int count)
{
	unsigned int room = PFN_UP(vec->iov_len);
	struct iov_iter iter;
	u64 start;

	sg_init_table(sgl, room);
	for (start = ktime_get_ns(); count; count--) {
		struct sg_table table = { .sgl = sgl };

		iov_iter_kvec(&iter, ITER_SOURCE, vec, 1, vec->iov_len);
		if (extract_iter_to_sg(&iter, vec->iov_len, &table, room, 0) != vec->iov_len)
			return -EIO;
		sg_mark_end(&sgl[table.nents - 1]);
	}
	nanoseconds = ktime_get_ns() - start;
	return 0;
}

static int set_time(const char *text, const struct kernel_param *unused)
{
	struct scatterlist *sgl;
	unsigned int count;
	struct kvec vec;
	char way[8];
	int err;

	if (sscanf(text, "%7s %zu %u", way, &vec.iov_len, &count) != 3 || !count)
		return -EINVAL;
	if (vec.iov_len != buffer.iov_len) {
		vfree(buffer.iov_base);
		buffer = (struct kvec){ vzalloc(vec.iov_len), vec.iov_len };
	}
	vec = buffer;
	sgl = kvcalloc(PFN_UP(vec.iov_len), sizeof(*sgl), GFP_KERNEL);
	if (sgbuf_fillv(sgl, PFN_UP(vec.iov_len), &vec, 1, SGBUF_MERGE) <= 0)
		err = -ENOMEM;
	else if (!strcmp(way, "cipher"))
		err = time_cipher(sgl, vec.iov_len, count);
	else
		err = strcmp(way, "sgbuf") ? time_extract(sgl, &vec, count) :
					     time_sgbuf(sgl, &vec, count);
	nanoseconds /= count;
	kvfree(sgl);
	return err;
}

static const struct kernel_param_ops time_ops = { .set = set_time, .get = param_get_ullong };
module_param_cb(time, &time_ops, &nanoseconds, 0600);

MODULE_DESCRIPTION("Timing loops for sgcrypt's benchmark");
MODULE_LICENSE("GPL");
