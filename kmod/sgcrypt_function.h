/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Offer a function on plain pointers to `sgcrypt check --module`:
 *
 *	#include <sgcrypt_function.h>
 *
 *	static int seal(const u8 *key, u8 *iv, const void *src, void *dst, size_t len);
 *
 *	SGCRYPT_ENCRYPT_FUNCTION(seal, "cbc(aes)", 32);
 *
 * The last argument is the size of the key. The function returns 0 or a negative
 * errno, and may sleep and overwrite the IV. @src and @dst may be the same.
 *
 * This header is for test builds. It gives the module its own
 * crypto_skcipher_encrypt() and crypto_skcipher_decrypt(), through which sgcrypt
 * sees the lists that the function builds. The module does not come to depend
 * on sgcrypt.ko, and works as before without it.
 */
#ifndef SGCRYPT_FUNCTION_H
#define SGCRYPT_FUNCTION_H

#include <crypto/skcipher.h>
#include <linux/module.h>

#define SGCRYPT_FUNCTION_PREFIX "sgcrypt_function_"

/* Looks at a request on its way to the cipher. An errno stops it. */
typedef int sgcrypt_watcher_t(struct skcipher_request *req);

struct sgcrypt_function {
	const char *algorithm;
	unsigned int key_size;
	bool decrypts;
	int (*call)(u8 *key, u8 *iv, void *src, void *dst, size_t len);
	sgcrypt_watcher_t **watcher;
};

#ifndef SGCRYPT_FUNCTION_TYPES_ONLY

/* Weak, so that the files of a module share one of each. */
extern sgcrypt_watcher_t *sgcrypt_watcher;
sgcrypt_watcher_t *sgcrypt_watcher __weak;

static inline int sgcrypt_pass_on(struct skcipher_request *req, const char *symbol)
{
	sgcrypt_watcher_t *watcher = READ_ONCE(sgcrypt_watcher);
	int (*real)(struct skcipher_request *req);
	int err = watcher ? watcher(req) : 0;

	if (err)
		return err;
	/* The name is taken within this module, so ask the kernel for its own. */
	real = __symbol_get(symbol);
	if (!real)
		return -ENOENT;
	err = real(req);
	__symbol_put(symbol);
	return err;
}

int __weak crypto_skcipher_encrypt(struct skcipher_request *req)
{
	return sgcrypt_pass_on(req, "crypto_skcipher_encrypt");
}

int __weak crypto_skcipher_decrypt(struct skcipher_request *req)
{
	return sgcrypt_pass_on(req, "crypto_skcipher_decrypt");
}

#define SGCRYPT_OFFER(symbol, ...)				\
	extern const struct sgcrypt_function symbol;		\
	const struct sgcrypt_function symbol = { __VA_ARGS__ };	\
	EXPORT_SYMBOL_GPL(symbol)

#define SGCRYPT_FUNCTION(function, name, size, decrypting)				\
	static int sgcrypt_call_##function(u8 *key, u8 *iv, void *src, void *dst,	\
					   size_t len)					\
	{										\
		return function(key, iv, src, dst, len);				\
	}										\
	MODULE_INFO(sgcrypt_function, #function);					\
	SGCRYPT_OFFER(sgcrypt_function_##function, name, size, decrypting,		\
		      sgcrypt_call_##function, &sgcrypt_watcher)

#define SGCRYPT_ENCRYPT_FUNCTION(function, name, size) SGCRYPT_FUNCTION(function, name, size, false)
#define SGCRYPT_DECRYPT_FUNCTION(function, name, size) SGCRYPT_FUNCTION(function, name, size, true)

#endif
#endif
