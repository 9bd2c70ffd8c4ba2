/* SPDX-License-Identifier: GPL-2.0-only */
/* Shapes of list that are legal, but that only a test would ask for. */
#ifndef SGCRYPT_ODDITY_H
#define SGCRYPT_ODDITY_H

#include "list.h"

bool sgcrypt_oddity_can_rebase(const struct sgcrypt_span *span);
void sgcrypt_oddity_adjust(const struct sgcrypt_span *span, struct scatterlist *sg, u32 nents);
u32 sgcrypt_oddity_slots(const struct sgcrypt_list *list);
void sgcrypt_oddity_lay_out(struct sgcrypt_list *list);
u32 sgcrypt_oddity_first_change(const struct sgcrypt_list *list);

#endif
