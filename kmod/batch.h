/* SPDX-License-Identifier: GPL-2.0-only */
/* A batch: the commands of one ioctl. */
#ifndef SGCRYPT_BATCH_H
#define SGCRYPT_BATCH_H

#include "object.h"

int sgcrypt_batch_run(struct sgcrypt_file *file, struct sgcrypt_batch __user *user);

#endif
