/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * sgbuf: scatterlists for kernel buffers, whatever allocated them.
 *
 * Copy sgbuf.c and sgbuf.h into a module. They export nothing, and need
 * Linux 6.1 or later.
 *
 * A buffer is any part of kmalloc, vmalloc, kvmalloc, vmap, stack, module or
 * kernel-image memory, and has to stay allocated while its list is in use.
 * Stack, module and image memory may not be used for DMA, so hand those to
 * synchronous algorithms only. On arm64 before Linux 6.4, module memory can be
 * read through a list, but not written.
 *
 * @max_entry is the same everywhere. With SGBUF_PER_PAGE an entry ends where
 * its page ends. Any other value is the largest entry in bytes, and pages that
 * are physically adjacent are merged up to it. No entry is ever empty.
 *
 * So are the errors:
 *
 *   -EINVAL     a null pointer
 *   -EOVERFLOW  a range that wraps, or more than INT_MAX entries
 *   -EFAULT     an unmapped page, or a user or I/O pointer
 *   -ENOSPC     too small an array
 *   -ENOMEM     no memory for a table
 */
#ifndef SGBUF_H
#define SGBUF_H

#include <linux/highmem.h>
#include <linux/limits.h>
#include <linux/scatterlist.h>
#include <linux/uio.h>

#define SGBUF_PER_PAGE	0U
#define SGBUF_MERGE	UINT_MAX

int sgbuf_countv(const struct kvec *vec, unsigned int nvec, unsigned int max_entry);
int sgbuf_fillv(struct scatterlist *sgl, unsigned int nents, const struct kvec *vec,
		unsigned int nvec, unsigned int max_entry);
int sgbuf_alloc_tablev(struct sg_table *table, const struct kvec *vec, unsigned int nvec,
		       unsigned int max_entry, gfp_t gfp);
ssize_t sgbuf_step(struct scatterlist *sg, const void *buf, size_t len, unsigned int max_entry);
void sgbuf_begin(const void *buf, size_t len);
void sgbuf_end(const void *buf, size_t len);

#define SGBUF_ONE(buf, len) (&(struct kvec){ .iov_base = (void *)(buf), .iov_len = (len) })

/* sgbuf_countv() for one buffer. */
static inline int sgbuf_count(const void *buf, size_t len, unsigned int max_entry)
{
	return sgbuf_countv(SGBUF_ONE(buf, len), 1, max_entry);
}

/* sgbuf_fillv() for one buffer. */
static inline int sgbuf_fill(struct scatterlist *sgl, unsigned int nents, const void *buf,
			     size_t len, unsigned int max_entry)
{
	return sgbuf_fillv(sgl, nents, SGBUF_ONE(buf, len), 1, max_entry);
}

/* sgbuf_alloc_tablev() for one buffer. */
static inline int sgbuf_alloc_table(struct sg_table *table, const void *buf, size_t len,
				    unsigned int max_entry, gfp_t gfp)
{
	return sgbuf_alloc_tablev(table, SGBUF_ONE(buf, len), 1, max_entry, gfp);
}

/**
 * enum sgbuf_problem - what sgbuf_check() found
 * @SGBUF_OK: the list describes the buffer
 * @SGBUF_BAD_BUFFER: the buffer itself is not kernel memory
 * @SGBUF_NO_PAGE: the entry's page does not exist, as after sg_set_buf() on
 *	vmalloc memory
 * @SGBUF_WRONG_PAGE: the byte is on another page than the buffer's
 * @SGBUF_WRONG_OFFSET: the byte is on the right page, at another offset
 * @SGBUF_EMPTY_ENTRY: the entry has no bytes
 * @SGBUF_TOO_SHORT: the list ends before the buffer does
 * @SGBUF_NO_END_MARK: the last entry is not marked as the last
 */
enum sgbuf_problem {
	SGBUF_OK,
	SGBUF_BAD_BUFFER,
	SGBUF_NO_PAGE,
	SGBUF_WRONG_PAGE,
	SGBUF_WRONG_OFFSET,
	SGBUF_EMPTY_ENTRY,
	SGBUF_TOO_SHORT,
	SGBUF_NO_END_MARK,
};

/**
 * struct sgbuf_fault - the first thing wrong with a list
 * @problem: what is wrong
 * @entry: in which entry, from 0
 * @byte: at which byte of the buffer, from 0
 */
struct sgbuf_fault {
	enum sgbuf_problem problem;
	unsigned int entry;
	size_t byte;
};

struct sgbuf_fault sgbuf_check(struct scatterlist *sgl, unsigned int nents, const void *buf,
			       size_t len);
const char *sgbuf_problem_name(enum sgbuf_problem problem);
void sgbuf_print(struct scatterlist *sgl, unsigned int nents);

#endif
