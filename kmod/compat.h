/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernel versions that the module has to know of. */
#ifndef SGCRYPT_COMPAT_H
#define SGCRYPT_COMPAT_H

#include <linux/crypto.h>

/*
 * Since "crypto: api - Use data directly in completion function" (6.3), a
 * callback gets its data and not the request. The type of the callback says which.
 */
#define SGCRYPT_CALLBACK_GETS_DATA \
	__builtin_types_compatible_p(crypto_completion_t, void (*)(void *, int))

typedef typeof(__builtin_choose_expr(SGCRYPT_CALLBACK_GETS_DATA, (void *)NULL,
				     (struct crypto_async_request *)NULL)) sgcrypt_callback_arg_t;

static inline void *sgcrypt_callback_data(void *arg)
{
	return SGCRYPT_CALLBACK_GETS_DATA ? arg : ((struct crypto_async_request *)arg)->data;
}

#endif
