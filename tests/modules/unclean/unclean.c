// SPDX-License-Identifier: GPL-2.0-only
/* A module that sparse objects to, and that can warn, crash, leak or refuse as it loads. */

#include <linux/module.h>
#include <linux/slab.h>

static char *does = "";
module_param(does, charp, 0444);

static int __init unclean_init(void)
{
	char __user *unchecked = does;
	int i;

	pr_info("unclean: does %s\n", (__force char *)unchecked);
	WARN_ON(!strcmp(does, "warn"));
	BUG_ON(!strcmp(does, "crash"));
	/* Several, as a stale pointer can hide one. */
	for (i = 0; i < 8 && !strcmp(does, "leak"); i++)
		if (!kstrdup(does, GFP_KERNEL))
			return -ENOMEM;
	return strcmp(does, "refuse") ? 0 : -ENODEV;
}
module_init(unclean_init);

static void __exit unclean_exit(void)
{
}
module_exit(unclean_exit);

MODULE_DESCRIPTION("Misbehaves as it loads");
MODULE_LICENSE("GPL");
