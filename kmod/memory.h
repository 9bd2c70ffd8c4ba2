/* SPDX-License-Identifier: GPL-2.0-only */
/* The kinds of memory that a buffer can be. */
#ifndef SGCRYPT_MEMORY_H
#define SGCRYPT_MEMORY_H

#include "buffer.h"

int sgcrypt_memory_alloc(struct sgcrypt_buffer *buffer);
void sgcrypt_memory_free(struct sgcrypt_buffer *buffer);
bool sgcrypt_memory_has_highmem(void);

#endif
