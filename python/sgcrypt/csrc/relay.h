/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the host and the relay say to each other. Fields are little-endian.
 *
 * The host sends a struct relay_call and its input. The relay answers with a
 * struct relay_reply, the output, and the new records of the kernel log.
 *
 * An emulated guest may share a window of memory with the host, which is many
 * times faster than its port. A batch can then have its input and its output
 * there.
 */
#ifndef RELAY_H
#define RELAY_H

#include <linux/types.h>

#define RELAY_MAGIC	0x79616c72
#define RELAY_MAX_FILE	0x1000000	/* of a file that is read, or a program's output */
#define RELAY_MAX_LOG	0x40000		/* in one reply */
#define RELAY_WINDOW	0x800000
/* Not round, or both ends of a copy would compete for one slot of QEMU's TLB. */
#define RELAY_WINDOW_INPUT	0x025000
#define RELAY_WINDOW_OUTPUT	0x425000
#define RELAY_WINDOW_SIZE	0x3db000	/* of each */

/* "Text" ends with NUL. */
enum relay_op {
	RELAY_PING = 1,		/* sent unasked at the start. The error is 1 if there is a window */
	RELAY_IOCTL,		/* a batch. If it fails, the output is the batch's header */
	RELAY_IOCTL_WINDOW,	/* the same, in the window. The header comes back in place */
	RELAY_CLOSE,		/* close the device. The next batch opens it again */
	RELAY_INSMOD,		/* parameters as text, then the module */
	RELAY_RMMOD,		/* a name as text */
	RELAY_READ,		/* a path as text */
	RELAY_WRITE,		/* a path as text, then the content */
	RELAY_RUN,		/* arguments as texts. The error is the wait status */
};

struct relay_call {
	__le32 magic;
	__le32 op;
	__le32 input;		/* bytes that follow */
	__le32 output;		/* the most to answer with */
};

struct relay_reply {
	__le32 magic;
	__le32 error;
	__le32 output;
	__le32 log;
};

#endif
