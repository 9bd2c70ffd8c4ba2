// SPDX-License-Identifier: GPL-2.0-only
/*
 * Written by sgcrypt replay --emit-c.
 *
 * Sends the requests in case.h to one crypto driver, and compares what comes back
 * with the answers there, which are from a reference.
 *
 *	make && insmod repro.ko && dmesg | grep repro:
 *
 * The last line is "repro: FAIL" or "repro: PASS", unless the driver crashes.
 */
#define pr_fmt(fmt) "repro: " fmt

#include <crypto/aead.h>
#include <crypto/hash.h>
#include <crypto/skcipher.h>
#include <linux/delay.h>
#include <linux/highmem.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <linux/sort.h>
#include <linux/vmalloc.h>

enum type { SKCIPHER, AEAD, HASH };
enum memory { IN_KMALLOC, IN_SLAB, IN_VMALLOC, IN_VMAP, IN_HIGHMEM, IN_STACK, IN_MODULE };
enum action { ENCRYPT, DECRYPT, DIGEST, INIT, UPDATE, FINAL, FINUP, EXPORT, IMPORT };

/* An allocation. It holds @length bytes from @start, in pieces with @gap between them. */
struct region {
	enum memory memory;
	unsigned int size, start, length, piece, gap, max_entry, pages_before;
	u8 *base;
	struct page **pages;
};

/* What a block has to hold afterwards. Without @content, anything will do. */
struct part {
	unsigned int start, length;
	const u8 *content;
};

/* The memory behind a list, a key, an IV or a digest. All but its parts has to stay poison. */
struct block {
	const char *name;
	unsigned int request, lists, chain, data_length, nparts, nregions;
	u8 poison;
	const u8 *data;
	struct part parts[3];
	struct region *regions;
	struct scatterlist *array[2], *copy[2];
	unsigned int nents, slots;
};

/* A call into the driver. With @wait, it and those before it complete before the next. */
struct step {
	enum action action;
	int request, slot, src, dst, iv, from_slot, error;
	unsigned int length, assoc_length;
	bool wait;
	struct work_struct work;
	struct completion done;
	int returned, result;
	atomic_t callbacks, notices;
};

#include "case.h"

static const enum type type = CASE_TYPE;

static unsigned int seconds = 10;
module_param(seconds, uint, 0);
MODULE_PARM_DESC(seconds, "How long a request may take");

static void *tfm, *reqs[CASE_SLOTS];
static u8 *states[CASE_SLOTS];
static bool refused[CASE_REQUESTS], failed;
static u8 *stack_next, *module_next, module_data[SZ_1M + PAGE_SIZE];

#define fail(...) ({ pr_err(__VA_ARGS__); failed = true; })

static int higher_first(const void *a, const void *b)
{
	return page_to_pfn(*(struct page **)a) > page_to_pfn(*(struct page **)b) ? -1 : 1;
}

/* Pages in falling order, so that none follows the one before it. */
static u8 *alloc_apart(struct region *r)
{
	unsigned int count = PFN_UP(r->size) + 1, i;

	r->pages = kvcalloc(count, sizeof(*r->pages), GFP_KERNEL);
	for (i = 0; i < count; i++) {
		if (r->pages)
			r->pages[i] = alloc_page(r->memory == IN_HIGHMEM ? GFP_HIGHUSER : GFP_KERNEL);
		if (!r->pages || !r->pages[i])
			return NULL;
	}
	sort(r->pages, count, sizeof(*r->pages), higher_first, NULL);
	return vmap(r->pages + 1, count - 1, VM_MAP, PAGE_KERNEL);
}

static u8 *alloc_region(struct region *r)
{
	switch (r->memory) {
	case IN_KMALLOC:
		return kmalloc(roundup_pow_of_two(PAGE_ALIGN(r->size)), GFP_KERNEL);
	case IN_SLAB:
		return kmalloc(r->size, GFP_KERNEL);
	case IN_VMALLOC:
		return vmalloc(r->size);
	case IN_STACK:
		return stack_next -= ALIGN(r->size, 32);
	case IN_MODULE:
		return module_next -= PAGE_ALIGN(r->size);
	default:
		return alloc_apart(r);
	}
}

static u8 *byte_of(const struct region *r, unsigned int index)
{
	return r->base + r->start + index + index / r->piece * r->gap;
}

/* Count a region's entries, and write them if @sg is not NULL. */
static unsigned int region_entries(const struct region *r, struct scatterlist *sg)
{
	bool linear = r->memory == IN_KMALLOC || r->memory == IN_SLAB;
	unsigned int done = 0, count = 0;

	do {
		u8 *p = byte_of(r, done);
		unsigned int offset = offset_in_page(p);
		unsigned int len = min3(r->length - done, r->piece - done % r->piece,
					r->max_entry ?: UINT_MAX);
		struct page *page = linear ? virt_to_page(p) : vmalloc_to_page(p);

		if (!linear || !r->max_entry)
			len = min_t(unsigned int, len, PAGE_SIZE - offset);
		if (sg)
			sg_set_page(sg++, pfn_to_page(page_to_pfn(page) - r->pages_before), len,
				    offset + r->pages_before * PAGE_SIZE);
		done += len;
		count++;
	} while (done < r->length);
	return count;
}

/* The array that holds entry @first. A chain runs backwards through one allocation. */
static struct scatterlist *array_at(const struct block *b, int list, unsigned int first)
{
	if (b->nents - first <= b->chain)
		return b->array[list];
	return b->array[list] + b->slots - (first / b->chain + 1) * (b->chain + 1);
}

static int build_list(struct block *b, int list)
{
	struct scatterlist *flat = kvcalloc(b->slots, sizeof(*flat), GFP_KERNEL), *sg = flat;
	unsigned int i, count;

	b->copy[list] = flat;
	b->array[list] = kvcalloc(b->slots, sizeof(*flat), GFP_KERNEL);
	if (!flat || !b->array[list])
		return -ENOMEM;
	for (i = 0; i < b->nregions; i++)
		sg += region_entries(&b->regions[i], sg);
	sg_mark_end(sg - 1);
	for (i = 0; i < b->nents; i += count) {
		count = min(b->chain, b->nents - i);
		memcpy(array_at(b, list, i), flat + i, count * sizeof(*flat));
		if (i + count < b->nents)
			sg_chain(array_at(b, list, i), count + 1, array_at(b, list, i + count));
	}
	memcpy(b->copy[list], b->array[list], b->slots * sizeof(*flat));
	return 0;
}

static int set_up(struct block *b)
{
	unsigned int at = 0, i;
	struct region *r;
	int err = 0;

	for (r = b->regions; r < b->regions + b->nregions; r++) {
		r->base = alloc_region(r);
		if (!r->base)
			return -ENOMEM;
		memset(r->base, b->poison, r->size);
		for (i = 0; i < r->length && at < b->data_length; i++)
			*byte_of(r, i) = b->data[at++];
		flush_kernel_vmap_range(r->base, r->size);
		b->nents += region_entries(r, NULL);
	}
	b->chain = min(b->chain ?: b->nents, b->nents);
	b->slots = b->nents + (b->nents - 1) / b->chain;
	for (i = 0; i < b->lists && !err; i++)
		err = build_list(b, i);
	return err;
}

static void tear_down(struct block *b)
{
	struct region *r;
	unsigned int i;

	for (r = b->regions; r < b->regions + b->nregions; r++) {
		if (r->pages)
			vunmap(r->base);
		else if (r->memory <= IN_VMALLOC)
			kvfree(r->base);
		for (i = 0; r->pages && i <= PFN_UP(r->size) && r->pages[i]; i++)
			__free_page(r->pages[i]);
		kvfree(r->pages);
	}
	for (i = 0; i < b->lists; i++) {
		kvfree(b->array[i]);
		kvfree(b->copy[i]);
	}
}

/* What listed byte @at has to be, or -1 for anything. */
static int wanted(const struct block *b, unsigned int at)
{
	const struct part *part;

	for (part = b->parts; part < b->parts + b->nparts; part++)
		if (at - part->start < part->length)
			return part->content ? part->content[at - part->start] : -1;
	return b->poison;
}

static void check_block(struct block *b)
{
	unsigned int at = 0, i;
	struct region *r;
	u8 *stray;

	for (r = b->regions; r < b->regions + b->nregions && !refused[b->request]; r++) {
		invalidate_kernel_vmap_range(r->base, r->size);
		for (i = 0; i < r->length; i++, at++) {
			if (wanted(b, at) >= 0 && wanted(b, at) != *byte_of(r, i)) {
				fail("%s byte %u is %#04x, expected %#04x\n", b->name, at,
				     *byte_of(r, i), wanted(b, at));
				return;
			}
			*byte_of(r, i) = b->poison;
		}
		stray = memchr_inv(r->base, b->poison, r->size);
		if (stray)
			fail("stray write at %td from the start of a buffer of %s\n",
			     stray - byte_of(r, 0), b->name);
	}
	for (i = 0; i < b->lists * b->slots; i++) {
		struct scatterlist *sg = &b->array[i / b->slots][i % b->slots];
		struct scatterlist *was = &b->copy[i / b->slots][i % b->slots];

		if (sg->page_link != was->page_link || sg->offset != was->offset ||
		    sg->length != was->length)
			fail("an entry of %s was left changed\n", b->name);
	}
}

/* Before Linux 6.3, a callback gets the request and not its data. */
#define GETS_DATA __builtin_types_compatible_p(crypto_completion_t, void (*)(void *, int))

static void callback(typeof(__builtin_choose_expr(GETS_DATA, NULL,
						  (struct crypto_async_request *)NULL)) arg, int err)
{
	struct step *s = GETS_DATA ? (void *)arg : ((struct crypto_async_request *)arg)->data;

	if (err == -EINPROGRESS) {
		atomic_inc(&s->notices);
	} else if (atomic_inc_return(&s->callbacks) == 1) {
		s->result = err;
		complete(&s->done);
	}
}

static struct scatterlist *src_of(const struct step *s)
{
	return s->src < 0 ? NULL : array_at(&blocks[s->src], 0, 0);
}

static struct scatterlist *dst_of(const struct step *s)
{
	return array_at(&blocks[s->dst], blocks[s->dst].lists - 1, 0);
}

static u8 *iv_of(const struct step *s)
{
	return blocks[s->iv].regions->length ? byte_of(blocks[s->iv].regions, 0) : NULL;
}

static int call_hash(struct step *s, struct ahash_request *req)
{
	ahash_request_set_callback(req, CASE_FLAGS, callback, s);
	ahash_request_set_crypt(req, src_of(s), iv_of(s), s->length);
	switch (s->action) {
	case INIT:
		return crypto_ahash_init(req);
	case UPDATE:
		return crypto_ahash_update(req);
	case FINAL:
		return crypto_ahash_final(req);
	case FINUP:
		return crypto_ahash_finup(req);
	case EXPORT:
		memset(states[s->slot], 0xfe, crypto_ahash_statesize(tfm) + 64);
		return crypto_ahash_export(req, states[s->slot]);
	case IMPORT:
		memset(req->__ctx, 0xfe, crypto_ahash_reqsize(tfm));
		return crypto_ahash_import(req, states[s->from_slot]);
	default:
		return crypto_ahash_digest(req);
	}
}

static int call(struct step *s, void *req)
{
	if (type == HASH)
		return call_hash(s, req);
	if (type == AEAD) {
		aead_request_set_callback(req, CASE_FLAGS, callback, s);
		aead_request_set_crypt(req, src_of(s), dst_of(s), s->length, iv_of(s));
		aead_request_set_ad(req, s->assoc_length);
		return s->action == ENCRYPT ? crypto_aead_encrypt(req) : crypto_aead_decrypt(req);
	}
	skcipher_request_set_callback(req, CASE_FLAGS, callback, s);
	skcipher_request_set_crypt(req, src_of(s), dst_of(s), s->length, iv_of(s));
	return s->action == ENCRYPT ? crypto_skcipher_encrypt(req) : crypto_skcipher_decrypt(req);
}

static void submit(struct work_struct *work)
{
	struct step *s = container_of(work, struct step, work);

	if (CASE_SOFTIRQ)
		local_bh_disable();
	s->returned = call(s, reqs[s->slot]);
	if (CASE_SOFTIRQ)
		local_bh_enable();
}

#define CHANGED(req, s) ((req)->cryptlen != (s)->length || (req)->iv != iv_of(s) ||	\
			 (req)->src != src_of(s) || (req)->dst != dst_of(s) ||		\
			 (req)->base.flags != CASE_FLAGS || (req)->base.data != (s) ||	\
			 (req)->base.complete != callback)

static bool is_async(const struct step *s)
{
	return s->returned == -EINPROGRESS || s->returned == -EBUSY;
}

static int finish(struct step *s)
{
	struct skcipher_request *skcipher = reqs[s->slot];
	struct aead_request *aead = reqs[s->slot];

	flush_work(&s->work);
	if (!is_async(s))
		s->result = s->returned;
	else if (!wait_for_completion_timeout(&s->done, seconds * HZ))
		return -ETIMEDOUT;

	if (s->result == -ENOMEM ||
	    (s->result == -ENOSPC && !(CASE_FLAGS & CRYPTO_TFM_REQ_MAY_BACKLOG)))
		refused[s->request] = true;
	if (s->result != s->error && !refused[s->request])
		fail("the request gave %d, expected %d\n", s->result, s->error);
	if ((type == SKCIPHER && CHANGED(skcipher, s)) ||
	    (type == AEAD && (CHANGED(aead, s) || aead->assoclen != s->assoc_length)))
		fail("the request's fields were left changed\n");
	if (s->action == EXPORT && memchr_inv(states[s->slot] + crypto_ahash_statesize(tfm), 0xfe, 64))
		fail("export wrote past the state size\n");
	return 0;
}

static void check_callbacks(struct step *s)
{
	int callbacks = atomic_read(&s->callbacks), notices = atomic_read(&s->notices);
	int queued = s->returned == -EBUSY;

	if (callbacks != is_async(s) || notices < queued || (notices > queued && CASE_REQUESTS == 1))
		fail("returned %d, then %d final and %d -EINPROGRESS callbacks\n", s->returned,
		     callbacks, notices);
}

static int run_steps(void)
{
	struct step *s, *first = steps;
	int cpu = -1, err = 0;

	for (s = steps; s < steps + ARRAY_SIZE(steps) && !err; s++) {
		init_completion(&s->done);
		INIT_WORK(&s->work, submit);
		cpu = cpumask_next(cpu, cpu_online_mask);
		if (cpu >= nr_cpu_ids)
			cpu = cpumask_first(cpu_online_mask);
		if (CASE_PARALLEL)
			schedule_work_on(cpu, &s->work);
		else
			submit(&s->work);
		for (; s->wait && first <= s && !err; first++)
			err = finish(first);
	}
	return err;
}

static int open_transform(void)
{
	unsigned int length = keys->data_length, i;
	u8 *key = byte_of(keys->regions, 0);
	int err = 0;

	tfm = type == SKCIPHER ? (void *)crypto_alloc_skcipher(CASE_DRIVER, 0, 0) :
	      type == AEAD ? (void *)crypto_alloc_aead(CASE_DRIVER, 0, 0) :
				  (void *)crypto_alloc_ahash(CASE_DRIVER, 0, 0);
	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	if (CASE_HAS_KEY)
		err = type == SKCIPHER ? crypto_skcipher_setkey(tfm, key, length) :
		      type == AEAD ? crypto_aead_setkey(tfm, key, length) :
					  crypto_ahash_setkey(tfm, key, length);
	memset(key, 0, length);
	if (!err && CASE_TAG_SIZE)
		err = crypto_aead_setauthsize(tfm, CASE_TAG_SIZE);
	for (i = 0; i < CASE_SLOTS && !err; i++) {
		reqs[i] = type == SKCIPHER ? (void *)skcipher_request_alloc(tfm, GFP_KERNEL) :
			  type == AEAD ? (void *)aead_request_alloc(tfm, GFP_KERNEL) :
					      (void *)ahash_request_alloc(tfm, GFP_KERNEL);
		states[i] = kmalloc(type == HASH ? crypto_ahash_statesize(tfm) + 64 : 1,
				    GFP_KERNEL);
		err = reqs[i] && states[i] ? 0 : -ENOMEM;
	}
	return err;
}

static void release(void)
{
	unsigned int i;

	for (i = 0; i < CASE_SLOTS; i++) {
		kfree(reqs[i]);
		kfree(states[i]);
	}
	if (!IS_ERR_OR_NULL(tfm))
		type == SKCIPHER ? crypto_free_skcipher(tfm) :
		type == AEAD ? crypto_free_aead(tfm) : crypto_free_ahash(tfm);
	for (i = 0; i < ARRAY_SIZE(blocks); i++)
		tear_down(&blocks[i]);
	tear_down(keys);
}

static int repro_init(void)
{
	bool was_warned = test_taint(TAINT_WARN);
	u8 stack[768 + 32];
	unsigned int i;
	int err;

	pr_info("%s: %s\n", CASE_DRIVER, CASE_SUMMARY);
	if (PAGE_SIZE != CASE_PAGE_SIZE)
		pr_warn("this case was laid out for pages of %d bytes\n", CASE_PAGE_SIZE);
	stack_next = PTR_ALIGN(&stack[0], 32) + 768;
	module_next = PTR_ALIGN(&module_data[0], PAGE_SIZE) + SZ_1M;
	err = set_up(keys) ?: open_transform();
	for (i = 0; i < ARRAY_SIZE(blocks) && !err; i++)
		err = set_up(&blocks[i]);
	err = err ?: run_steps();
	stack_next = NULL;

	if (err == -ETIMEDOUT) {
		/* The driver still has the request, so nothing can be freed. */
		__module_get(THIS_MODULE);
		pr_err("the request did not complete in %u s\n", seconds);
		pr_err("FAIL\n");
		return 0;
	}
	for (i = 0; i < ARRAY_SIZE(blocks) && !err; i++)
		check_block(&blocks[i]);
	msleep(50);	/* for callbacks that come late */
	for (i = 0; i < ARRAY_SIZE(steps) && !err; i++)
		check_callbacks(&steps[i]);
	release();
	if (err)
		pr_err("could not set the case up: %d\n", err);
	else
		pr_err("%s\n", failed || (test_taint(TAINT_WARN) && !was_warned) ? "FAIL" : "PASS");
	return err;
}
module_init(repro_init);

static void __exit repro_exit(void)
{
}
module_exit(repro_exit);

MODULE_DESCRIPTION("Reproduces one fault of a crypto driver");
MODULE_LICENSE("GPL");
