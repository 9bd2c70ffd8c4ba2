// SPDX-License-Identifier: GPL-2.0-only
/* Scatterlists for kernel buffers, whatever allocated them. See sgbuf.h. */

#include <linux/mm.h>
#include <linux/printk.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "sgbuf.h"

/* A position in a buffer. While @left is not zero, @page is the page behind @addr. */
struct sgbuf_walk {
	unsigned long addr;
	size_t left;
	struct page *page;
	bool linear;
	/* The last page table that was used, and the first address that it maps. */
	pte_t *table;
	unsigned long table_start;
};

/* is_vmalloc_or_module_addr(), which Linux 6.1 does not export. */
static bool sgbuf_is_mapped_area(unsigned long addr)
{
#ifdef CONFIG_S390
	/* Nor does s390 export its module range, which lies above the vmalloc range. */
	return addr >= VMALLOC_START;
#else
#if defined(CONFIG_MODULES) && defined(MODULES_VADDR)
	if (addr >= MODULES_VADDR && addr < MODULES_END)
		return true;
#endif
	return is_vmalloc_addr((void *)addr);
#endif
}

static bool sgbuf_page_exists(struct page *page)
{
	return page && pfn_valid(page_to_pfn(page));
}

/*
 * For ioremap() memory, vmalloc_to_page() gives a page that does not exist, or
 * a reserved one in a hole of the memory map. The only reserved RAM in the
 * vmalloc range is arm64's kernel image.
 */
static bool sgbuf_is_ram(struct page *page)
{
	if (!sgbuf_page_exists(page))
		return false;
	if (!PageReserved(page))
		return true;
	return IS_ENABLED(CONFIG_ARM64) && virt_addr_valid(page_address(page));
}

/*
 * vmalloc_to_page(), which descends every level of the page tables for each
 * page. Only x86 lets a module find the last level, and stay there.
 */
static __always_inline struct page *sgbuf_mapped_page(struct sgbuf_walk *walk, unsigned long addr)
{
#ifdef CONFIG_X86_64
	if (unlikely(walk->table_start != (addr & PMD_MASK))) {
		unsigned int level;
		pte_t *table = lookup_address(addr & PMD_MASK, &level);

		walk->table = level == PG_LEVEL_4K ? table : NULL;
		walk->table_start = addr & PMD_MASK;
	}
	if (likely(walk->table)) {
		pte_t pte = ptep_get(walk->table + pte_index(addr));

		return pte_present(pte) ? pte_page(pte) : NULL;
	}
#endif
	return vmalloc_to_page((void *)addr);
}

static __always_inline struct page *sgbuf_lookup(struct sgbuf_walk *walk, unsigned long addr)
{
	if (!walk->linear)
		return sgbuf_mapped_page(walk, addr);
	return virt_addr_valid((void *)addr) ? virt_to_page((void *)addr) : NULL;
}

static __always_inline int sgbuf_start(struct sgbuf_walk *walk, const void *buf, size_t len)
{
	unsigned long addr = (unsigned long)buf, last = addr + len - 1;

	*walk = (struct sgbuf_walk){ .addr = addr, .left = len };
	if (!buf)
		return -EINVAL;
	if (!len)
		return 0;
	if (last < addr)
		return -EOVERFLOW;
	/* A member of a null structure. On s390, virt_addr_valid() accepts it. */
	if (addr < PAGE_SIZE)
		return -EFAULT;

	walk->linear = virt_addr_valid(buf);
	/* Outside these ranges, vmalloc_to_page() is a BUG() under DEBUG_VIRTUAL. */
	if (!walk->linear && !(sgbuf_is_mapped_area(addr) && sgbuf_is_mapped_area(last)))
		return -EFAULT;
	walk->page = sgbuf_lookup(walk, addr);
	/* One page speaks for its mapping, as an unmapped guard page ends each. */
	return walk->linear || sgbuf_is_ram(walk->page) ? 0 : -EFAULT;
}

/* Go on from a finished walk to a buffer that lies within its last page, which needs no lookup. */
static __always_inline bool sgbuf_resume(struct sgbuf_walk *walk, const void *buf, size_t len)
{
	unsigned long addr = (unsigned long)buf;

	if (!walk->page || (addr ^ (walk->addr - 1)) & PAGE_MASK ||
	    !len || len > PAGE_SIZE - offset_in_page(addr))
		return false;
	walk->addr = addr;
	walk->left = len;
	return true;
}

/* Drivers step through an entry by frame number or by page pointer: both have to work. */
static __always_inline bool sgbuf_follows(struct page *page, struct page *before)
{
	return page == before + 1 && page_to_pfn(page) == page_to_pfn(before) + 1;
}

/* Move on by up to @most bytes, for as long as the pages are adjacent. Returns how far. */
static __always_inline size_t sgbuf_advance(struct sgbuf_walk *walk, size_t most)
{
	size_t reach = min(most, walk->left - 1), len;

	for (len = PAGE_SIZE - offset_in_page(walk->addr); len <= reach; len += PAGE_SIZE) {
		struct page *before = walk->page;

		walk->page = sgbuf_lookup(walk, walk->addr + len);
		if (!sgbuf_follows(walk->page, before))
			break;
	}
	len = min3(len, most, walk->left);
	walk->addr += len;
	walk->left -= len;
	return len;
}

/* Make the next entry in @sg, overwriting any mark that it has. */
static __always_inline int sgbuf_next(struct sgbuf_walk *walk, struct scatterlist *sg,
				      unsigned int max_entry)
{
	unsigned int offset = offset_in_page(walk->addr);
	/* Users of a list add an entry's offset to its length. */
	unsigned int most = max_entry ? min(max_entry, UINT_MAX - offset) : PAGE_SIZE - offset;
	struct page *first = walk->page;
	unsigned int len = sgbuf_advance(walk, most);

	if (!walk->page)
		return -EFAULT;
	*sg = (struct scatterlist){};
	sg_set_page(sg, first, len, offset);
	return 0;
}

/* Where entries go: nowhere, into an array, or into a table that may be chained. */
enum sgbuf_sink { SGBUF_TO_COUNT, SGBUF_TO_ARRAY, SGBUF_TO_TABLE };

static __always_inline int sgbuf_build(enum sgbuf_sink sink, struct scatterlist *sg,
				       unsigned int nents, const struct kvec *vec,
				       unsigned int nvec, unsigned int max_entry)
{
	struct sgbuf_walk walk = {};
	unsigned int used = 0;
	int err = 0;

	for (; nvec; nvec--, vec++) {
		if (!sgbuf_resume(&walk, vec->iov_base, vec->iov_len))
			err = sgbuf_start(&walk, vec->iov_base, vec->iov_len);
		for (; !err && walk.left; used++) {
			if (used == nents)
				return sink == SGBUF_TO_COUNT ? -EOVERFLOW : -ENOSPC;
			if (used && sink != SGBUF_TO_COUNT)
				sg = sink == SGBUF_TO_TABLE ? sg_next(sg) : sg + 1;
			err = sgbuf_next(&walk, sg, max_entry);
		}
		if (err)
			return err;
	}
	if (used)
		sg_mark_end(sg);
	return used;
}

/**
 * sgbuf_countv - count the entries that buffers need
 * @vec: the buffers
 * @nvec: how many
 * @max_entry: SGBUF_PER_PAGE, or the largest entry
 *
 * Context: Any.
 * Return: The count, which is 0 for no bytes, or a negative errno.
 */
int sgbuf_countv(const struct kvec *vec, unsigned int nvec, unsigned int max_entry)
{
	struct scatterlist scratch;

	return sgbuf_build(SGBUF_TO_COUNT, &scratch, INT_MAX, vec, nvec, max_entry);
}

/**
 * sgbuf_fillv - build a list in the caller's array
 * @sgl: the array, which need not be initialised
 * @nents: its size
 * @vec: the buffers, in order. No entry covers two of them
 * @nvec: how many
 * @max_entry: SGBUF_PER_PAGE, or the largest entry
 *
 * The last entry used is marked as the end. After an error, or for no bytes,
 * the array is as sg_init_table() leaves it.
 *
 * Context: Any. Does not allocate.
 * Return: The number of entries used, or a negative errno.
 */
int sgbuf_fillv(struct scatterlist *sgl, unsigned int nents, const struct kvec *vec,
		unsigned int nvec, unsigned int max_entry)
{
	int used;

	if (!sgl)
		return -EINVAL;
	nents = min_t(unsigned int, nents, INT_MAX);
	used = sgbuf_build(SGBUF_TO_ARRAY, sgl, nents, vec, nvec, max_entry);
	if (used <= 0 && nents)
		sg_init_table(sgl, nents);
	return used;
}

/**
 * sgbuf_alloc_tablev - allocate a list, chained if it is long
 * @table: receives the list. Release it with sg_free_table()
 * @vec: the buffers, in order. No entry covers two of them
 * @nvec: how many
 * @max_entry: SGBUF_PER_PAGE, or the largest entry
 * @gfp: flags for the allocation
 *
 * After an error, or for no bytes, @table is empty and its list is NULL.
 * Freeing it is then harmless.
 *
 * Context: Any that @gfp allows.
 * Return: 0 or a negative errno.
 */
int sgbuf_alloc_tablev(struct sg_table *table, const struct kvec *vec, unsigned int nvec,
		       unsigned int max_entry, gfp_t gfp)
{
	int nents = sgbuf_countv(vec, nvec, max_entry);
	int err;

	*table = (struct sg_table){};
	if (nents <= 0)
		return nents;
	err = sg_alloc_table(table, nents, gfp);
	if (!err)
		err = sgbuf_build(SGBUF_TO_TABLE, table->sgl, nents, vec, nvec, max_entry);
	if (err >= 0)
		return 0;
	sg_free_table(table);
	*table = (struct sg_table){};
	return err;
}

/**
 * sgbuf_step - make a list of one entry for the start of a buffer
 * @sg: the entry, which need not be initialised
 * @buf: the part of the buffer that is still to do
 * @len: its length
 * @max_entry: SGBUF_PER_PAGE, or the largest entry
 *
 * Use the entry, move @buf on by the result, and call again. Steps end at page
 * boundaries, which are not block boundaries unless the buffer is aligned.
 *
 * Context: Any. Does not allocate.
 * Return: The bytes that @sg covers, 0 if @len is 0, or a negative errno.
 */
ssize_t sgbuf_step(struct scatterlist *sg, const void *buf, size_t len, unsigned int max_entry)
{
	struct sgbuf_walk walk;
	int err = sgbuf_start(&walk, buf, len);

	sg_init_table(sg, 1);
	if (err || !len)
		return err;
	err = sgbuf_next(&walk, sg, min_t(unsigned int, max_entry, INT_MAX));
	if (err)
		return err;
	sg_mark_end(sg);
	return sg->length;
}

static __always_inline void sgbuf_sync(const void *buf, size_t len, void (*sync)(void *, int))
{
	size_t done;

	if (!sgbuf_is_mapped_area((unsigned long)buf))
		return;
	for (done = 0; done < len; done += SZ_1G)
		sync((void *)buf + done, min_t(size_t, len - done, SZ_1G));
}

/**
 * sgbuf_begin - hand a buffer over to the user of its list
 * @buf: the buffer
 * @len: its length
 *
 * A list reaches vmalloc memory through other addresses than @buf, which an
 * aliasing cache keeps apart. Call this for the source and the destination,
 * after the last access through @buf and before the operation.
 *
 * Context: Any.
 */
void sgbuf_begin(const void *buf, size_t len)
{
	sgbuf_sync(buf, len, flush_kernel_vmap_range);
}

/**
 * sgbuf_end - take back a buffer that was written through its list
 * @buf: the buffer
 * @len: its length
 *
 * Call this once the operation is complete, before reading through @buf.
 *
 * Context: Any.
 */
void sgbuf_end(const void *buf, size_t len)
{
	sgbuf_sync(buf, len, invalidate_kernel_vmap_range);
}

/* Follow @sg along the buffer. On a problem, @walk is left at the first wrong byte. */
static enum sgbuf_problem sgbuf_check_entry(struct sgbuf_walk *walk, struct scatterlist *sg)
{
	u64 at = sg->offset, end = at + sg->length;

	if (!sg->length)
		return SGBUF_EMPTY_ENTRY;
	if (!sgbuf_page_exists(sg_page(sg)))
		return SGBUF_NO_PAGE;
	while (at < end && walk->left) {
		if (!walk->page)
			return SGBUF_BAD_BUFFER;
		if (page_to_pfn(sg_page(sg)) + (at >> PAGE_SHIFT) != page_to_pfn(walk->page))
			return SGBUF_WRONG_PAGE;
		if (offset_in_page(at) != offset_in_page(walk->addr))
			return SGBUF_WRONG_OFFSET;
		at += sgbuf_advance(walk, min_t(u64, end - at, PAGE_SIZE - offset_in_page(at)));
	}
	return SGBUF_OK;
}

/**
 * sgbuf_check - compare a list that was built elsewhere with its buffer
 * @sgl: the list, which may be chained, and longer than the buffer
 * @nents: its number of entries. No more than these are read
 * @buf: the buffer that it should describe
 * @len: its length
 *
 * Context: Any.
 * Return: The first fault. Its problem is SGBUF_OK if there is none.
 */
struct sgbuf_fault sgbuf_check(struct scatterlist *sgl, unsigned int nents, const void *buf,
			       size_t len)
{
	struct sgbuf_fault fault = {};
	struct scatterlist *sg = nents ? sgl : NULL;
	struct sgbuf_walk walk;

	if (sgbuf_start(&walk, buf, len))
		return (struct sgbuf_fault){ .problem = SGBUF_BAD_BUFFER };

	for (; sg; sg = sg_next(sg), fault.entry++) {
		if (walk.left)
			fault.problem = sgbuf_check_entry(&walk, sg);
		if (fault.problem || sg_is_last(sg) || fault.entry == nents - 1)
			break;
	}
	if (!fault.problem && walk.left)
		fault.problem = SGBUF_TOO_SHORT;
	if (!fault.problem && sg && !sg_is_last(sg))
		fault.problem = SGBUF_NO_END_MARK;
	fault.byte = len - walk.left;
	return fault;
}

/**
 * sgbuf_problem_name - describe a problem in a few words
 * @problem: from sgbuf_check()
 *
 * Return: A static string.
 */
const char *sgbuf_problem_name(enum sgbuf_problem problem)
{
	static const char *const names[] = {
		[SGBUF_OK] = "no problem",
		[SGBUF_BAD_BUFFER] = "the buffer is not kernel memory",
		[SGBUF_NO_PAGE] = "the page does not exist",
		[SGBUF_WRONG_PAGE] = "wrong page",
		[SGBUF_WRONG_OFFSET] = "wrong offset in the page",
		[SGBUF_EMPTY_ENTRY] = "empty entry",
		[SGBUF_TOO_SHORT] = "the list is too short",
		[SGBUF_NO_END_MARK] = "no end mark",
	};

	return problem < ARRAY_SIZE(names) ? names[problem] : "unknown problem";
}

/**
 * sgbuf_print - write a list to the kernel log, one line for each entry
 * @sgl: the list
 * @nents: its number of entries. No more than these are read
 *
 * Context: Any.
 */
void sgbuf_print(struct scatterlist *sgl, unsigned int nents)
{
	struct scatterlist *sg = sgl;
	unsigned int i;
	u64 byte = 0;

	for (i = 0; sg && i < nents; byte += sg->length, sg = ++i < nents ? sg_next(sg) : NULL) {
		bool exists = sgbuf_page_exists(sg_page(sg));

		pr_info("sg[%u]: byte %llu, pfn %#lx%s, offset %u, length %u%s\n", i, byte,
			exists ? page_to_pfn(sg_page(sg)) : 0, exists ? "" : " (no such page)",
			sg->offset, sg->length, sg_is_last(sg) ? ", end" : "");
	}
}
