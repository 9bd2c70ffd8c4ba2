// SPDX-License-Identifier: GPL-2.0-only
/* The life of an object: its handle, its references and its share of the memory limit. */

#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "object.h"

/*
 * A zeroed object for a free handle, or an ERR_PTR(). Pass it to
 * sgcrypt_object_finish() in any case. @destroy may see it half built.
 */
void *sgcrypt_object_new(struct sgcrypt_file *file, u32 handle, enum sgcrypt_kind kind,
			 size_t size, void (*destroy)(struct sgcrypt_object *object))
{
	struct sgcrypt_object *object;

	if (!handle || handle >= SGCRYPT_MAX_HANDLES)
		return ERR_PTR(-EBADF);
	if (file->table[handle])
		return ERR_PTR(-EEXIST);
	object = kzalloc(size, GFP_KERNEL);
	if (!object)
		return ERR_PTR(-ENOMEM);
	kref_init(&object->ref);
	object->kind = kind;
	object->file = file;
	object->destroy = destroy;
	return object;
}

/* Call before allocating: a large allocation that cannot succeed wakes the OOM killer. */
int sgcrypt_object_charge(struct sgcrypt_object *object, size_t bytes)
{
	struct sgcrypt_file *file = object->file;

	if (bytes > SGCRYPT_MAX_MEMORY - atomic_long_read(&file->charged))
		return -EDQUOT;
	if (bytes >= SZ_64K && (bytes + SZ_4M) >> PAGE_SHIFT > si_mem_available())
		return -ENOMEM;
	atomic_long_add(bytes, &file->charged);
	object->charged += bytes;
	return 0;
}

static void set_slot(struct sgcrypt_file *file, u32 handle, struct sgcrypt_object *object)
{
	spin_lock(&file->table_lock);
	file->table[handle] = object;
	spin_unlock(&file->table_lock);
}

/* Give a new object its handle, or destroy it if building it gave @err. Returns @err. */
int sgcrypt_object_finish(struct sgcrypt_object *object, u32 handle, int err)
{
	struct sgcrypt_file *file = object->file;

	if (err) {
		sgcrypt_object_put(object);
		return err;
	}
	if (object->on_stack) {
		file->stack_first = min(file->stack_first, handle);
		file->stack_end = max(file->stack_end, handle + 1);
	}
	set_slot(file, handle, object);
	return 0;
}

static void destroy_object(struct kref *ref)
{
	struct sgcrypt_object *object = container_of(ref, struct sgcrypt_object, ref);

	object->destroy(object);
	atomic_long_sub(object->charged, &object->file->charged);
	kfree(object);
}

void sgcrypt_object_put(struct sgcrypt_object *object)
{
	kref_put(&object->ref, destroy_object);
}

/* No request may be in flight: those hold no references to their lists and buffers. */
void sgcrypt_object_release(struct sgcrypt_file *file, u32 handle)
{
	struct sgcrypt_object *object = file->table[handle];

	if (!object)
		return;
	set_slot(file, handle, NULL);
	sgcrypt_object_put(object);
}
