// SPDX-License-Identifier: GPL-2.0-only
/*
 * Hashes and MACs.
 *
 * Drivers trust a hash's state, which may hold lengths, pointers and padding
 * that was never written. So it does not leave the kernel, and no step reaches
 * a driver out of order.
 */

#include <crypto/hash.h>

#include "request.h"

#define STATE_GUARD	64
#define STATE_POISON	0xfe

static int bind(struct sgcrypt_transform *transform, const char *name,
		struct sgcrypt_transform_info *info)
{
	struct crypto_ahash *tfm = crypto_alloc_ahash(name, 0, 0);

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	transform->tfm = tfm;
	sgcrypt_transform_describe(crypto_ahash_tfm(tfm), info);
	info->tag_size = cpu_to_le32(crypto_ahash_digestsize(tfm));
	return 0;
}

static void unbind(void *tfm)
{
	crypto_free_ahash(tfm);
}

static int set_key(void *tfm, const u8 *key, unsigned int length)
{
	return crypto_ahash_setkey(tfm, key, length);
}

static void *alloc_request(void *tfm)
{
	return ahash_request_alloc(tfm, GFP_KERNEL);
}

static int prepare_export(struct sgcrypt_request *request)
{
	size_t size = crypto_ahash_statesize(request->transform->tfm) + STATE_GUARD;

	/* An import of the old state may still be on its way to a worker. */
	sgcrypt_request_wait_all(request->object.file);
	if (!request->state)
		request->state = kmalloc(size, GFP_KERNEL);
	if (!request->state)
		return -ENOMEM;
	memset(request->state, STATE_POISON, size);
	request->exported = false;
	return 0;
}

static int prepare_import(struct sgcrypt_request *request, __le32 handle)
{
	struct sgcrypt_request *from = sgcrypt_request_find(request->object.file, handle);

	if (!from || from->transform != request->transform)
		return -EBADF;
	sgcrypt_request_wait(from);
	request->import_from = from;
	return 0;
}

static int prepare(struct sgcrypt_request *request, const struct sgcrypt_run_args *args)
{
	struct sgcrypt_file *file = request->object.file;
	struct sgcrypt_run run = {
		.action = le32_to_cpu(args->action),
		.length = le32_to_cpu(args->length),
	};
	int err = 0;

	if (run.action < SGCRYPT_DIGEST || run.action > SGCRYPT_IMPORT || args->dst ||
	    args->assoc_length)
		return -EINVAL;
	if (run.length > SGCRYPT_MAX_LENGTH)
		return -E2BIG;
	run.iv = sgcrypt_buffer_range(sgcrypt_buffer_find(file, args->buffer), args->offset,
				      crypto_ahash_digestsize(request->transform->tfm));
	if (IS_ERR(run.iv))
		return PTR_ERR(run.iv);

	if (run.action == SGCRYPT_DIGEST || run.action == SGCRYPT_UPDATE ||
	    run.action == SGCRYPT_FINUP) {
		run.src = sgcrypt_list_find(file, args->src);
		err = !run.src ? -EBADF : run.src->length < run.length ? -ERANGE : 0;
	} else if (run.length) {
		err = -EINVAL;
	} else if (run.action == SGCRYPT_EXPORT) {
		err = prepare_export(request);
	} else if (run.action == SGCRYPT_IMPORT) {
		err = prepare_import(request, args->src);
	}
	if (err)
		return err;

	/* A step that failed has ended its hash. */
	request->started &= !request->result;
	request->run = run;
	ahash_request_set_callback(request->req, request->crypto_flags, sgcrypt_request_callback,
				   request);
	ahash_request_set_crypt(request->req, run.src ? run.src->sgl : NULL, run.iv, run.length);
	return 0;
}

/* What a driver needs after an import has to come from the state. */
static int import(struct ahash_request *req, const struct sgcrypt_request *from)
{
	if (!from->exported)
		return -EBADFD;
	memset(req->__ctx, STATE_POISON, crypto_ahash_reqsize(crypto_ahash_reqtfm(req)));
	return crypto_ahash_import(req, from->state);
}

static int submit(struct sgcrypt_request *request)
{
	enum sgcrypt_action action = request->run.action;
	struct ahash_request *req = request->req;
	bool started = request->started;
	int err;

	request->started = action == SGCRYPT_INIT || action == SGCRYPT_IMPORT ||
			   (started && (action == SGCRYPT_UPDATE || action == SGCRYPT_EXPORT));
	switch (action) {
	case SGCRYPT_DIGEST:
		return crypto_ahash_digest(req);
	case SGCRYPT_INIT:
		return crypto_ahash_init(req);
	case SGCRYPT_IMPORT:
		return import(req, request->import_from);
	case SGCRYPT_UPDATE:
		return started ? crypto_ahash_update(req) : -EBADFD;
	case SGCRYPT_FINAL:
		return started ? crypto_ahash_final(req) : -EBADFD;
	case SGCRYPT_FINUP:
		return started ? crypto_ahash_finup(req) : -EBADFD;
	default:
		err = started ? crypto_ahash_export(req, request->state) : -EBADFD;
		request->exported = !err;
		return err;
	}
}

/* The crypto API promises nothing about a hash request's fields, only the state's size. */
static u32 changed(const struct sgcrypt_request *request)
{
	if (request->run.action == SGCRYPT_EXPORT &&
	    memchr_inv(request->state + crypto_ahash_statesize(request->transform->tfm),
		       STATE_POISON, STATE_GUARD))
		return SGCRYPT_STATE_OVERRUN;
	return 0;
}

const struct sgcrypt_type_ops sgcrypt_hash_ops = {
	.bind = bind,
	.unbind = unbind,
	.set_key = set_key,
	.alloc_request = alloc_request,
	.prepare = prepare,
	.submit = submit,
	.changed = changed,
};
