// SPDX-License-Identifier: GPL-2.0-only
/* A module that sparse objects to, and that can warn, crash or refuse as it loads. */

#include <linux/module.h>

static char *does = "";
module_param(does, charp, 0444);

static int __init unclean_init(void)
{
	char __user *unchecked = does;

	pr_info("unclean: does %s\n", (__force char *)unchecked);
	WARN_ON(!strcmp(does, "warn"));
	BUG_ON(!strcmp(does, "crash"));
	return strcmp(does, "refuse") ? 0 : -ENODEV;
}
module_init(unclean_init);

static void __exit unclean_exit(void)
{
}
module_exit(unclean_exit);

MODULE_DESCRIPTION("Misbehaves as it loads");
MODULE_LICENSE("GPL");
