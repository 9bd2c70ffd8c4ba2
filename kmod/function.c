// SPDX-License-Identifier: GPL-2.0-only
/*
 * Functions that other modules offer through sgcrypt_function.h.
 *
 * Right output does not prove that a function built right lists, so each list
 * that it gives to a cipher is compared with the buffers that it was given. A
 * wrong one never reaches the cipher.
 */

#include <linux/sched.h>
#include <linux/slab.h>

#define SGCRYPT_FUNCTION_TYPES_ONLY
#include "request.h"
#include "sgcrypt_function.h"

struct binding {
	const struct sgcrypt_function *function;
	u8 *key;
	char symbol[sizeof(SGCRYPT_FUNCTION_PREFIX) + SGCRYPT_NAME_SIZE];
};

/* One function runs at a time. */
static DEFINE_MUTEX(watch_lock);
static struct task_struct *watched_task;
static struct sgcrypt_request *watched;
static size_t watched_page;	/* where the last entry was found: the next is usually near */

/* Where the first byte of @sg lies from the start of @buf, if on one of its pages. */
static bool locate(struct scatterlist *sg, const u8 *buf, size_t len, long *at)
{
	unsigned long pfn = page_to_pfn(sg_page(sg)) + sg->offset / PAGE_SIZE;
	size_t pages = PFN_UP(offset_in_page(buf) + len), i;
	const u8 *base = buf - offset_in_page(buf);
	struct scatterlist probe;

	for (i = 0; i < pages; i++) {
		size_t page = (watched_page + i) % pages;

		if (sgbuf_step(&probe, base + page * PAGE_SIZE, 1, SGBUF_PER_PAGE) == 1 &&
		    page_to_pfn(sg_page(&probe)) == pfn) {
			watched_page = page;
			*at = page * PAGE_SIZE + offset_in_page(sg->offset) - offset_in_page(buf);
			return true;
		}
	}
	return false;
}

/*
 * Check the first @used bytes of one entry. It may start anywhere in either
 * buffer, or in memory of the function's own, such as a bounce buffer.
 */
static struct sgbuf_fault check_entry(struct scatterlist *sg, u32 used)
{
	const struct sgcrypt_run *run = &watched->run;
	const struct sgcrypt_span *spans[] = { run->src->spans, run->dst->spans };
	struct sgbuf_fault fault = {};
	struct scatterlist one = *sg;
	size_t i;
	long at;

	if (!used)
		return (struct sgbuf_fault){ .problem = SGBUF_EMPTY_ENTRY };
	if (!sg_page(sg) || !pfn_valid(page_to_pfn(sg_page(sg))))
		return (struct sgbuf_fault){ .problem = SGBUF_NO_PAGE };
	sg_mark_end(&one);
	for (i = 0; i < ARRAY_SIZE(spans); i++) {
		enum sgcrypt_memory memory = spans[i]->buffer->memory;
		const u8 *buf = spans[i]->start;

		if (!locate(sg, buf, run->length, &at))
			continue;
		if (at >= 0 && at < run->length)
			return sgbuf_check(&one, 1, buf + at, min_t(long, used, run->length - at));
		/* The page of a stack or slab buffer holds other things too. */
		if (memory != SGCRYPT_MEMORY_STACK && memory != SGCRYPT_MEMORY_SLAB)
			fault.problem = SGBUF_WRONG_OFFSET;
	}
	return fault;
}

static struct sgbuf_fault check_list(struct scatterlist *sg, u32 length)
{
	struct sgbuf_fault fault = {};
	u32 done = 0, entry;

	for (entry = 0; done < length; entry++, done += sg->length, sg = sg_next(sg)) {
		if (sg)
			fault = check_entry(sg, min(sg->length, length - done));
		else
			fault = (struct sgbuf_fault){ .problem = SGBUF_TOO_SHORT };
		fault.entry = entry;
		fault.byte += done;
		if (fault.problem || sg->length >= length - done)
			break;
	}
	return fault;
}

static int watch(struct skcipher_request *req)
{
	if (!in_task() || READ_ONCE(watched_task) != current)
		return 0;
	if (!watched->fault.problem) {
		watched->calls++;
		watched->fault = check_list(req->src, req->cryptlen);
	}
	if (!watched->fault.problem && req->dst != req->src) {
		watched->fault = check_list(req->dst, req->cryptlen);
		watched->fault_in_dst = watched->fault.problem;
	}
	return watched->fault.problem ? -EFAULT : 0;
}

static void unbind(void *tfm)
{
	struct binding *binding = tfm;

	if (binding->function)
		__symbol_put(binding->symbol);
	kfree_sensitive(binding->key);
	kfree(binding);
}

static int bind(struct sgcrypt_transform *transform, const char *name,
		struct sgcrypt_transform_info *info)
{
	struct binding *binding = kzalloc(sizeof(*binding), GFP_KERNEL);
	struct sgcrypt_transform cipher = {};
	const struct sgcrypt_function *function;
	int err;

	if (!binding)
		return -ENOMEM;
	transform->tfm = binding;
	snprintf(binding->symbol, sizeof(binding->symbol), SGCRYPT_FUNCTION_PREFIX "%s", name);
	function = __symbol_get(binding->symbol);
	if (!function)
		return -ENOENT;
	binding->function = function;

	/* Block and IV sizes are those of the kernel's cipher of that name. */
	err = sgcrypt_skcipher_ops.bind(&cipher, function->algorithm, info);
	if (err)
		return err;
	sgcrypt_skcipher_ops.unbind(cipher.tfm);
	strscpy_pad(info->driver, name, sizeof(info->driver));
	info->flags = cpu_to_le32(SGCRYPT_NEEDS_KEY |
				  (function->decrypts ? SGCRYPT_NO_ENCRYPT : SGCRYPT_NO_DECRYPT));
	info->min_key_size = cpu_to_le32(function->key_size);
	info->max_key_size = info->min_key_size;
	return 0;
}

static int set_key(void *tfm, const u8 *key, unsigned int length)
{
	struct binding *binding = tfm;

	if (length != binding->function->key_size)
		return -EINVAL;
	kfree_sensitive(binding->key);
	binding->key = kmemdup(key, length, GFP_KERNEL);
	return binding->key ? 0 : -ENOMEM;
}

static bool is_one_range(const struct sgcrypt_list *list)
{
	return !list || (list->nspans == 1 && list->spans->count == 1);
}

static int prepare(struct sgcrypt_request *request, const struct sgcrypt_run_args *args)
{
	struct sgcrypt_file *file = request->object.file;
	struct binding *binding = request->transform->tfm;
	u32 length = le32_to_cpu(args->length);

	if (!binding->key)
		return -ENOKEY;
	if ((le32_to_cpu(args->action) == SGCRYPT_DECRYPT) != binding->function->decrypts)
		return -EOPNOTSUPP;
	if (request->flags & ~SGCRYPT_RUN_NO_WAIT || args->assoc_length ||
	    !is_one_range(sgcrypt_list_find(file, args->src)) ||
	    !is_one_range(sgcrypt_list_find(file, args->dst)))
		return -EINVAL;
	return sgcrypt_request_take(request, args, length, length);
}

static int submit(struct sgcrypt_request *request)
{
	struct binding *binding = request->transform->tfm;
	const struct sgcrypt_run *run = &request->run;
	int err;

	request->fault = (struct sgbuf_fault){};
	request->fault_in_dst = false;
	request->calls = 0;

	mutex_lock(&watch_lock);
	watched = request;
	WRITE_ONCE(watched_task, current);
	WRITE_ONCE(*binding->function->watcher, watch);
	err = binding->function->call(binding->key, run->iv, run->src->spans->start,
				      run->dst->spans->start, run->length);
	WRITE_ONCE(*binding->function->watcher, NULL);
	WRITE_ONCE(watched_task, NULL);
	mutex_unlock(&watch_lock);

	/* A function has no callback, so nothing would end a wait. */
	return err == -EINPROGRESS || err == -EBUSY ? -EALREADY : err;
}

const struct sgcrypt_type_ops sgcrypt_function_ops = {
	.bind = bind,
	.unbind = unbind,
	.set_key = set_key,
	.prepare = prepare,
	.submit = submit,
};
