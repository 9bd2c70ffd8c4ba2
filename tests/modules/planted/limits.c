// SPDX-License-Identifier: GPL-2.0
/* The thresholds of the planted faults, as module parameters. */
#include "planted.h"

struct planted_limits planted_limits = {
#define X(name, value, least, text) .name = value,
	PLANTED_LIMITS(X)
#undef X
};

#define X(name, value, least, text)					\
	module_param_named(name, planted_limits.name, uint, 0444);	\
	MODULE_PARM_DESC(name, text);
PLANTED_LIMITS(X)
#undef X

static bool too_small(const char *name, unsigned int value, unsigned int least)
{
	if (value < least)
		pr_err("%s must be at least %u\n", name, least);
	return value < least;
}

int planted_limits_check(void)
{
	bool bad = false;

#define X(name, value, least, text) bad |= too_small(#name, planted_limits.name, least);
	PLANTED_LIMITS(X)
#undef X
	return bad ? -EINVAL : 0;
}
