/* SPDX-License-Identifier: GPL-2.0-only */
/* A list: a scatterlist over pieces of buffers. */
#ifndef SGCRYPT_LIST_H
#define SGCRYPT_LIST_H

#include "buffer.h"
#include "sgbuf.h"

/* A struct sgcrypt_segment that has been checked. It holds a reference to @buffer. */
struct sgcrypt_span {
	struct sgcrypt_buffer *buffer;
	u8 *start;
	u32 length, count, stride, max_entry, pages_before;
};

struct sgcrypt_list {
	struct sgcrypt_object object;
	struct scatterlist *sgl;	/* for the driver: somewhere in @slots */
	u64 length;
	bool in_module;
	struct sgcrypt_span *spans;
	u32 nspans;
	struct scatterlist *built;	/* the entries in one array that no driver sees */
	u32 nents;
	struct scatterlist *slots;
	u32 chain;			/* entries in each array */
};

int sgcrypt_list_create(struct sgcrypt_file *file, const struct sgcrypt_command *cmd);
int sgcrypt_list_entries(struct sgcrypt_file *file, const struct sgcrypt_command *cmd);

static inline struct sgcrypt_list *sgcrypt_list_find(struct sgcrypt_file *file, __le32 handle)
{
	return sgcrypt_object_find(file, le32_to_cpu(handle), SGCRYPT_LIST);
}

/* From the start of a span's first piece to the end of its last. */
static inline u64 sgcrypt_span_extent(const struct sgcrypt_span *span)
{
	return (u64)(span->count - 1) * span->stride + span->length;
}

/* Call sgbuf_begin() or sgbuf_end() on all the memory of a list that may be NULL. */
static inline void sgcrypt_list_sync(const struct sgcrypt_list *list,
				     void (*sync)(const void *buf, size_t len))
{
	u32 i;

	/* Elsewhere both do nothing, and a call for each span would slow small requests. */
	if (!__is_defined(ARCH_IMPLEMENTS_FLUSH_KERNEL_VMAP_RANGE) || !list)
		return;
	for (i = 0; i < list->nspans; i++)
		sync(list->spans[i].start, sgcrypt_span_extent(&list->spans[i]));
}

#endif
