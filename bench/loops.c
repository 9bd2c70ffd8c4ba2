// SPDX-License-Identifier: GPL-2.0-only
/*
 * loops WAY SIZE COUNT PIECE: encrypt COUNT requests of SIZE bytes with cbc(aes), each
 * from the IV that the last one left. Prints the nanoseconds for each request, then the
 * last block of a first, untimed request of zeros, for the caller to check.
 *
 * WAY is "device" (PIECE requests to an ioctl), or AF_ALG in pieces of PIECE bytes with
 * "copy" (send and read) or "splice" (vmsplice, splice and read). For x86-64.
 */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/if_alg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "uapi/sgcrypt.h"

#define TRY(call) ({ long result = (long)(call); if (result == -1) err(1, #call); result; })

enum { BUFFER = 1, TRANSFORM, LIST, REQUEST };

static size_t size, piece;
static uint8_t *data;
static int fd, ends[2];
static struct sgcrypt_batch batch = { .version = SGCRYPT_VERSION };

static void device_run(void)
{
	TRY(ioctl(fd, SGCRYPT_IOC_BATCH, &batch));
}

/* The key and the IV are zeros, after the data. */
static void device_open(void)
{
	struct sgcrypt_transform_info info;
	struct sgcrypt_segment segment = { BUFFER, 0, size, 1, .max_entry = UINT32_MAX };
	struct sgcrypt_command *runs = calloc(piece, sizeof(*runs)), set_up[] = {
		{ SGCRYPT_OP_BUFFER, 0, BUFFER, .buffer = { SGCRYPT_MEMORY_SHARED, size + 16 } },
		{ SGCRYPT_OP_BIND, 0, TRANSFORM,
		  .bind = { (uintptr_t)"cbc(aes)", (uintptr_t)&info, SGCRYPT_TYPE_SKCIPHER } },
		{ SGCRYPT_OP_SET_KEY, 0, TRANSFORM, .set_key = { BUFFER, size, 16 } },
		{ SGCRYPT_OP_LIST, 0, LIST, .list = { (uintptr_t)&segment, 1 } },
		{ SGCRYPT_OP_REQUEST, 0, REQUEST, .request = { TRANSFORM } },
	};

	fd = TRY(open("/dev/sgcrypt", O_RDWR));
	batch.commands = (uintptr_t)set_up;
	batch.count = sizeof(set_up) / sizeof(*set_up);
	device_run();
	data = (uint8_t *)TRY(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
				   BUFFER * getpagesize()));
	for (size_t i = 0; i < piece; i++)
		runs[i] = (struct sgcrypt_command){ SGCRYPT_OP_RUN, 0, REQUEST,
			.run = { SGCRYPT_ENCRYPT, LIST, LIST, size, 0, BUFFER, size } };
	batch.commands = (uintptr_t)runs;
	batch.count = 1;
}

/* The direction is set once, and the socket carries the IV on, so no request pays for either. */
static void alg_open(void)
{
	struct sockaddr_alg name = { AF_ALG, "skcipher", .salg_name = "cbc(aes)" };
	char control[CMSG_SPACE(sizeof(uint32_t))] = {}, key[16] = {};
	struct msghdr message = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	int listener = TRY(socket(AF_ALG, SOCK_SEQPACKET, 0)), room = 16 << 20;

	TRY(bind(listener, (struct sockaddr *)&name, sizeof(name)));
	TRY(setsockopt(listener, SOL_ALG, ALG_SET_KEY, key, sizeof(key)));
	fd = TRY(accept(listener, NULL, NULL));
	TRY(setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof(room)));
	TRY(setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	*header = (struct cmsghdr){ CMSG_LEN(sizeof(uint32_t)), SOL_ALG, ALG_SET_OP };
	*(uint32_t *)CMSG_DATA(header) = ALG_OP_ENCRYPT;
	TRY(sendmsg(fd, &message, MSG_MORE));
	TRY(pipe(ends));
	TRY(fcntl(ends[0], F_SETPIPE_SZ, piece));
	data = memset(aligned_alloc(4096, roundup(size, 4096)), 0, size);
}

static void alg_run(int zero_copy)
{
	for (size_t at = 0; at < size; at += piece) {
		struct iovec part = { data + at, MIN(piece, size - at) };
		size_t len = part.iov_len, done;

		if (zero_copy)
			TRY(vmsplice(ends[1], &part, 1, 0));
		for (done = 0; done < len;)
			done += TRY(zero_copy ? splice(ends[0], NULL, fd, NULL, len - done, 0) :
						send(fd, data + at + done, len - done, 0));
		for (done = 0; done < len;)
			done += TRY(recv(fd, data + at + done, len - done, 0));
	}
}

static void copy_run(void)
{
	alg_run(0);
}

static void splice_run(void)
{
	alg_run(1);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv)
{
	void (*run)(void) = argv[1][0] == 'd' ? device_run : argv[1][0] == 'c' ? copy_run : splice_run;
	size_t count = atol(argv[3]), each = 1, done;
	uint8_t last[16];
	double start;

	size = atol(argv[2]);
	piece = atol(argv[4]);
	run == device_run ? device_open() : alg_open();
	run();
	memcpy(last, data + size - 16, 16);
	if (run == device_run)
		each = batch.count = piece;

	start = now();
	for (done = 0; done < count; done += each)
		run();
	printf("%.1f ", (now() - start) / MAX(done, 1));
	for (int i = 0; i < 16; i++)
		printf("%02x", last[i]);
	printf("\n");
	return 0;
}
