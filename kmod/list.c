// SPDX-License-Identifier: GPL-2.0-only
/* Building lists with sgbuf, and reading them back. */

#include <linux/sched.h>
#include <linux/slab.h>

#include "list.h"
#include "oddity.h"

static void destroy_list(struct sgcrypt_object *object)
{
	struct sgcrypt_list *list = container_of(object, struct sgcrypt_list, object);

	while (list->nspans)
		sgcrypt_object_put(&list->spans[--list->nspans].buffer->object);
	kvfree(list->spans);
	kvfree(list->built);
	kvfree(list->slots);
}

/* An uninitialised array that counts against the file's limit, or an ERR_PTR(). */
static void *list_alloc(struct sgcrypt_list *list, size_t count, size_t size)
{
	int err = sgcrypt_object_charge(&list->object, count * size);

	if (err)
		return ERR_PTR(err);
	return kvmalloc_array(count, size, GFP_KERNEL | __GFP_NOWARN) ?: ERR_PTR(-ENOMEM);
}

static int add_span(struct sgcrypt_list *list, const struct sgcrypt_segment *segment, bool alone)
{
	struct sgcrypt_span span = {
		.buffer = sgcrypt_buffer_find(list->object.file, segment->buffer),
		.length = le32_to_cpu(segment->length),
		.count = le32_to_cpu(segment->count),
		.stride = le32_to_cpu(segment->stride),
		.max_entry = le32_to_cpu(segment->max_entry),
		.pages_before = le32_to_cpu(segment->pages_before),
	};

	if (segment->reserved || !span.count || (!span.length && !(alone && span.count == 1)))
		return -EINVAL;
	/* An empty entry still needs a page. */
	span.start = sgcrypt_buffer_range(span.buffer, segment->offset,
					  sgcrypt_span_extent(&span) ?: 1);
	if (IS_ERR(span.start))
		return PTR_ERR(span.start);
	if (!sgcrypt_oddity_can_rebase(&span))
		return -EINVAL;

	kref_get(&span.buffer->object.ref);
	list->spans[list->nspans++] = span;
	list->object.on_stack |= span.buffer->object.on_stack;
	list->in_module |= span.buffer->memory == SGCRYPT_MEMORY_MODULE;
	list->length += (u64)span.count * span.length;
	return list->length > SGCRYPT_MAX_MEMORY ? -E2BIG : 0;
}

static int read_spans(struct sgcrypt_list *list, const struct sgcrypt_list_args *args)
{
	struct sgcrypt_segment __user *from = sgcrypt_user(list->object.file->input,
							   args->segments);
	u32 count = le32_to_cpu(args->count), i;
	struct sgcrypt_span *spans = list_alloc(list, count, sizeof(*spans));
	struct sgcrypt_segment segment;
	int err = 0;

	if (IS_ERR(spans))
		return PTR_ERR(spans);
	list->spans = spans;
	for (i = 0; i < count && !err; i++) {
		if (copy_from_user(&segment, from + i, sizeof(segment)))
			return -EFAULT;
		err = add_span(list, &segment, count == 1);
	}
	return err;
}

/* Build a span's entries in @sg, or only count them if that is NULL. */
static int span_entries(const struct sgcrypt_span *span, struct scatterlist *sg, u32 room)
{
	u32 length = span->length ?: 1, used = 0, done, count, i;
	struct kvec pieces[32];
	int nents;

	if (span->count > room || (span->max_entry && length / span->max_entry > room))
		return -E2BIG;
	for (done = 0; done < span->count; done += count) {
		count = min_t(u32, span->count - done, ARRAY_SIZE(pieces));
		for (i = 0; i < count; i++)
			pieces[i] = (struct kvec){ span->start + (size_t)(done + i) * span->stride,
						   length };
		nents = sg ? sgbuf_fillv(sg + used, room - used, pieces, count, span->max_entry) :
			     sgbuf_countv(pieces, count, span->max_entry);
		if (nents < 0)
			return nents;
		used += nents;
		if (used > room)
			return -E2BIG;
	}
	if (sg)
		sgcrypt_oddity_adjust(span, sg, used);
	return used;
}

static int all_entries(const struct sgcrypt_list *list, struct scatterlist *sg, u32 room)
{
	u32 used = 0, i;

	for (i = 0; i < list->nspans; i++) {
		int nents = span_entries(&list->spans[i], sg ? sg + used : NULL, room - used);

		if (nents < 0)
			return nents;
		used += nents;
		cond_resched();
	}
	return used;
}

static int build_list(struct sgcrypt_list *list, u32 chain)
{
	int nents = all_entries(list, NULL, SGCRYPT_MAX_ENTRIES);
	struct scatterlist *array;

	if (nents < 0)
		return nents;
	list->nents = nents;
	list->chain = chain && chain < nents ? chain : nents;

	array = list_alloc(list, nents, sizeof(*array));
	if (IS_ERR(array))
		return PTR_ERR(array);
	list->built = array;
	nents = all_entries(list, list->built, nents);
	if (nents < 0)
		return nents;

	array = list_alloc(list, sgcrypt_oddity_slots(list), sizeof(*array));
	if (IS_ERR(array))
		return PTR_ERR(array);
	list->slots = array;
	sgcrypt_oddity_lay_out(list);
	return 0;
}

int sgcrypt_list_create(struct sgcrypt_file *file, const struct sgcrypt_command *cmd)
{
	u32 handle = le32_to_cpu(cmd->handle);
	struct sgcrypt_list *list;

	if (!cmd->list.count)
		return -EINVAL;
	if (le32_to_cpu(cmd->list.count) > SGCRYPT_MAX_ENTRIES)
		return -E2BIG;
	list = sgcrypt_object_new(file, handle, SGCRYPT_LIST, sizeof(*list), destroy_list);
	if (IS_ERR(list))
		return PTR_ERR(list);
	return sgcrypt_object_finish(&list->object, handle,
				     read_spans(list, &cmd->list) ?:
				     build_list(list, le32_to_cpu(cmd->list.chain)));
}

int sgcrypt_list_entries(struct sgcrypt_file *file, const struct sgcrypt_command *cmd)
{
	struct sgcrypt_list *list = sgcrypt_list_find(file, cmd->handle);
	struct sgcrypt_list_info __user *to = sgcrypt_user(file->output, cmd->entries.address);
	struct sgcrypt_entry __user *entries = (void __user *)(to + 1);
	struct sgcrypt_list_info info;
	u32 i;

	if (!list)
		return -EBADF;
	info.count = cpu_to_le32(list->nents);
	info.changed = cpu_to_le32(sgcrypt_oddity_first_change(list));
	if (copy_to_user(to, &info, sizeof(info)))
		return -EFAULT;

	for (i = 0; i < min(list->nents, le32_to_cpu(cmd->entries.capacity)); i++) {
		struct sgcrypt_entry entry = {
			.pfn = cpu_to_le64(page_to_pfn(sg_page(&list->built[i]))),
			.offset = cpu_to_le32(list->built[i].offset),
			.length = cpu_to_le32(list->built[i].length),
		};

		if (copy_to_user(entries + i, &entry, sizeof(entry)))
			return -EFAULT;
	}
	return 0;
}
