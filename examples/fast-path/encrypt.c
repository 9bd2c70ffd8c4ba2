// SPDX-License-Identifier: GPL-2.0-only
/*
 * The fast path from C: map a buffer once, fill it in place, and run requests on it.
 *
 *	cc -I kmod examples/fast-path/encrypt.c && ./a.out
 */
#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "uapi/sgcrypt.h"

enum { BUFFER = 1, TRANSFORM, LIST, REQUEST };	/* handles */
enum { KEY = 0, IV = 32, DATA = 64, SIZE = 128 };	/* offsets in the buffer */

#define COMMAND(name, object, ...) \
	{ .op = htole16(SGCRYPT_OP_##name), .handle = htole32(object), __VA_ARGS__ }
#define ADDRESS(pointer) htole64((uintptr_t)(pointer))
#define SUBMIT(fd, array) submit(fd, array, sizeof(array) / sizeof(*(array)))

static void submit(int fd, const struct sgcrypt_command *commands, unsigned int count)
{
	struct sgcrypt_batch batch = {
		.commands = ADDRESS(commands),
		.count = htole32(count),
		.version = htole16(SGCRYPT_VERSION),
	};

	if (ioctl(fd, SGCRYPT_IOC_BATCH, &batch))
		err(1, "command %u", le32toh(batch.failed));
}

int main(void)
{
	struct sgcrypt_transform_info info;
	struct sgcrypt_segment data = {
		htole32(BUFFER), htole32(DATA), htole32(SIZE - DATA), .count = htole32(1),
	};
	struct sgcrypt_command set_up[] = {
		COMMAND(BUFFER, BUFFER, .buffer = { htole32(SGCRYPT_MEMORY_SHARED), htole32(SIZE) }),
		COMMAND(BIND, TRANSFORM,
			.bind = { ADDRESS("cbc(aes)"), ADDRESS(&info), htole32(SGCRYPT_TYPE_SKCIPHER) }),
		COMMAND(LIST, LIST, .list = { ADDRESS(&data), htole32(1) }),
		COMMAND(REQUEST, REQUEST, .request = { htole32(TRANSFORM) }),
	};
	struct sgcrypt_command set_key[] = {
		COMMAND(SET_KEY, TRANSFORM, .set_key = { htole32(BUFFER), htole32(KEY), htole32(16) }),
	};
	/* A batch can hold any number of these. */
	struct sgcrypt_command encrypt[] = {
		COMMAND(RUN, REQUEST,
			.run = { htole32(SGCRYPT_ENCRYPT), htole32(LIST), htole32(LIST), htole32(16),
				 .buffer = htole32(BUFFER), .offset = htole32(IV) }),
	};
	int fd = open("/dev/sgcrypt", O_RDWR), i;
	uint8_t *memory;

	if (fd < 0)
		err(1, "/dev/sgcrypt");
	SUBMIT(fd, set_up);
	memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, BUFFER * getpagesize());
	if (memory == MAP_FAILED)
		err(1, "mmap");
	memcpy(memory + KEY, "a key of sixteen", 16);
	SUBMIT(fd, set_key);

	memcpy(memory + DATA, "one block of it.", 16);
	SUBMIT(fd, encrypt);
	for (i = 0; i < 16; i++)
		printf("%02x", memory[DATA + i]);
	printf("\n");
	return 0;
}
