// SPDX-License-Identifier: GPL-2.0
/* The hash drivers. Their fallback is an shash, which no planted driver is. */
#include "planted.h"

#include <crypto/sha2.h>

enum hash_steps {
	UPDATE	= BIT(0),
	FINAL	= BIT(1),
};

struct hash_ctx {
	struct crypto_shash *fallback;
};

struct hash_job {
	struct planted_job job;
	unsigned int steps;
	u8 *digest;
	/* Bytes hashed so far. It is exported after the fallback's state. */
	u64 total;
	struct shash_desc fallback;	/* last: its context follows */
};

static struct hash_job *hash_of(struct planted_job *job)
{
	return container_of(job, struct hash_job, job);
}

static int absorb(struct planted_job *job)
{
	struct hash_job *hash = hash_of(job);
	unsigned int left = job->len, step;
	struct planted_walk walk;
	int err = 0;
	u8 *data;

	planted_walk_start(&walk, job->src, NULL, job->dev->driver->src_walk);
	while (left && !err && (data = planted_walk_map(&walk, left, &step))) {
		err = crypto_shash_update(&hash->fallback, data, step);
		kunmap_local(data);
		left -= step;
		if (job->may_sleep)
			cond_resched();
	}
	hash->total += job->len;
	return err;
}

static int hash_run(struct planted_job *job)
{
	struct hash_job *hash = hash_of(job);
	int err = job->len ? absorb(job) : 0;

	if (err || !(hash->steps & FINAL))
		return err;
	return crypto_shash_final(&hash->fallback, hash->digest);
}

static struct planted_job *hash_job(struct crypto_async_request *base)
{
	return ahash_request_ctx(ahash_request_cast(base));
}

static struct planted_device *device_of(struct crypto_ahash *tfm)
{
	return container_of(crypto_hash_alg_common(tfm), struct planted_device, hash.halg);
}

static int hash_submit(struct ahash_request *req, unsigned int steps)
{
	struct hash_job *hash = ahash_request_ctx(req);

	hash->job = (struct planted_job) {
		.dev = device_of(crypto_ahash_reqtfm(req)),
		.base = &req->base,
		.src = req->src,
		.len = steps & UPDATE ? req->nbytes : 0,
	};
	hash->steps = steps;
	hash->digest = req->result;
	return planted_submit(&hash->job);
}

static int hash_init(struct ahash_request *req)
{
	struct hash_ctx *ctx = crypto_ahash_ctx(crypto_ahash_reqtfm(req));
	struct hash_job *hash = ahash_request_ctx(req);

	hash->total = 0;
	hash->fallback.tfm = ctx->fallback;
	return crypto_shash_init(&hash->fallback);
}

static int hash_update(struct ahash_request *req)
{
	return hash_submit(req, UPDATE);
}

static int hash_final(struct ahash_request *req)
{
	return hash_submit(req, FINAL);
}

static int hash_finup(struct ahash_request *req)
{
	return hash_submit(req, UPDATE | FINAL);
}

static int hash_digest(struct ahash_request *req)
{
	return hash_init(req) ?: hash_finup(req);
}

static int hash_export(struct ahash_request *req, void *out)
{
	struct hash_job *hash = ahash_request_ctx(req);

	memcpy(out + crypto_shash_statesize(hash->fallback.tfm), &hash->total, sizeof(hash->total));
	return crypto_shash_export(&hash->fallback, out);
}

static int hash_import(struct ahash_request *req, const void *in)
{
	struct crypto_ahash *tfm = crypto_ahash_reqtfm(req);
	struct hash_job *hash = ahash_request_ctx(req);
	struct hash_ctx *ctx = crypto_ahash_ctx(tfm);

	memcpy(&hash->total, in + crypto_shash_statesize(ctx->fallback), sizeof(hash->total));
	/* Before the first whole block, all of the message is in the lost buffer. */
	if (planted_has(device_of(tfm), PLANTED_LOSSY_IMPORT) && hash->total < SHA256_BLOCK_SIZE)
		return hash_init(req);
	hash->fallback.tfm = ctx->fallback;
	return crypto_shash_import(&hash->fallback, in);
}

static int hash_setkey(struct crypto_ahash *tfm, const u8 *key, unsigned int len)
{
	struct hash_ctx *ctx = crypto_ahash_ctx(tfm);

	if (planted_has(device_of(tfm), PLANTED_CUTS_KEY))
		len = min(len, planted_limits.hmac_key_cap);
	return crypto_shash_setkey(ctx->fallback, key, len);
}

static int hash_init_tfm(struct crypto_ahash *tfm)
{
	struct hash_ctx *ctx = crypto_ahash_ctx(tfm);

	ctx->fallback = crypto_alloc_shash(device_of(tfm)->fallback, 0, PLANTED_FALLBACK_MASK);
	if (IS_ERR(ctx->fallback))
		return PTR_ERR(ctx->fallback);
	crypto_ahash_set_reqsize(tfm, sizeof(struct hash_job) +
				      crypto_shash_descsize(ctx->fallback));
	return 0;
}

static void hash_exit_tfm(struct crypto_ahash *tfm)
{
	struct hash_ctx *ctx = crypto_ahash_ctx(tfm);

	crypto_free_shash(ctx->fallback);
}

static int hash_add(struct planted_device *dev)
{
	const struct planted_algorithm *algorithm = dev->driver->algorithm;
	struct ahash_alg *alg = &dev->hash;
	struct crypto_shash *fallback;

	fallback = crypto_alloc_shash(algorithm->preferred, 0, PLANTED_FALLBACK_MASK);
	if (IS_ERR(fallback))
		fallback = crypto_alloc_shash(algorithm->name, 0, PLANTED_FALLBACK_MASK);
	if (IS_ERR(fallback))
		return PTR_ERR(fallback);
	planted_describe(dev, &alg->halg.base, crypto_shash_tfm(fallback), sizeof(struct hash_ctx));
	alg->halg.digestsize = crypto_shash_digestsize(fallback);
	alg->halg.statesize = crypto_shash_statesize(fallback) + sizeof(u64);
	crypto_free_shash(fallback);

	alg->init_tfm = hash_init_tfm;
	alg->exit_tfm = hash_exit_tfm;
	alg->setkey = algorithm->keys ? hash_setkey : NULL;
	alg->init = hash_init;
	alg->update = hash_update;
	alg->final = hash_final;
	alg->finup = hash_finup;
	alg->digest = hash_digest;
	alg->export = hash_export;
	alg->import = hash_import;
	return crypto_register_ahash(alg);
}

static void hash_remove(struct planted_device *dev)
{
	crypto_unregister_ahash(&dev->hash);
}

static const struct planted_family family = {
	.add = hash_add,
	.remove = hash_remove,
	.job = hash_job,
	.run = hash_run,
};

static const struct planted_algorithm plain = {
	&family, "sha256", "sha256-generic", SHA256_BLOCK_SIZE, 0
};

static const struct planted_algorithm keyed = {
	&family, "hmac(sha256)", "hmac(sha256-generic)", SHA256_BLOCK_SIZE, 1
};

/* Takes a piece that finds no partial block waiting for the first piece. */
static int restart_at_boundary(struct planted_job *job)
{
	struct hash_job *hash = hash_of(job);
	int err = 0;

	if (job->len && hash->total % SHA256_BLOCK_SIZE == 0)
		err = crypto_shash_init(&hash->fallback);
	return err ?: hash_run(job);
}

/* The result register ignores the low two bits of an address. */
static int align_digest(struct planted_job *job)
{
	struct hash_job *hash = hash_of(job);

	hash->digest = PTR_ALIGN_DOWN(hash->digest, 4);
	return hash_run(job);
}

const struct planted_driver planted_hash_drivers[] = {
	{ "long-key",	    &keyed, .flags = PLANTED_CUTS_KEY },
	{ "far-offset",	    &plain, .src_walk = WALK_MASKS_OFFSET },
	{ "digest-align",   &plain, align_digest },
	{ "import-loses",   &keyed, .flags = PLANTED_LOSSY_IMPORT },
	{ "block-boundary", &plain, restart_at_boundary, .flags = PLANTED_ASYNC },

	{ "sound-hash",	    &plain, .flags = PLANTED_ASYNC },
	{ "sound-hmac",	    &keyed },
	{}
};
