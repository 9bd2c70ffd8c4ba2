/* SPDX-License-Identifier: GPL-2.0-only */
/* Every difference between kernels that the module has to know of. */
#ifndef SGCRYPT_COMPAT_H
#define SGCRYPT_COMPAT_H

#include <linux/crypto.h>
#include <linux/module.h>

/*
 * Since "crypto: api - Use data directly in completion function" (6.3), a
 * callback gets its data and not the request. The type of the callback says which.
 */
#define SGCRYPT_CALLBACK_GETS_DATA \
	__builtin_types_compatible_p(crypto_completion_t, void (*)(void *, int))

#define SGCRYPT_CALLBACK_ARG							\
	typeof(__builtin_choose_expr(SGCRYPT_CALLBACK_GETS_DATA, (void *)NULL,	\
				     (struct crypto_async_request *)NULL))

static inline void *sgcrypt_callback_data(void *arg)
{
	return SGCRYPT_CALLBACK_GETS_DATA ? arg : ((struct crypto_async_request *)arg)->data;
}

/*
 * Before "module: replace module_layout with module_memory" (6.4), a module's text and data
 * are one allocation. arm64 makes the linear alias of all of it read-only, and a list reaches
 * memory through that alias.
 */
#if defined(CONFIG_ARM64) && !defined(for_each_mod_mem_type)
#define SGCRYPT_MODULE_DATA_WRITABLE false
#else
#define SGCRYPT_MODULE_DATA_WRITABLE true
#endif

/*
 * QEMU 7.2 restores an emulated POWER guest without its decrementers, and no timer
 * fires again. One early interrupt on each CPU restarts them, and is harmless elsewhere.
 */
#ifdef CONFIG_PPC_PSERIES
#include <asm/time.h>

static inline void sgcrypt_tick(void *unused)
{
	set_dec(1);
}

#define sgcrypt_restart_timers() on_each_cpu(sgcrypt_tick, NULL, 1)
#else
#define sgcrypt_restart_timers() do { } while (0)
#endif

#endif
