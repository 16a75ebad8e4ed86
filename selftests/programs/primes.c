// SPDX-License-Identifier: GPL-2.0-only
/* Something for the compiler to compile: counts primes with a sieve. */
#include <stdio.h>
#include <stdlib.h>

#define LIMIT 1000000

int main(void)
{
	char *composite = calloc(LIMIT, 1);
	long primes = 0;

	if (!composite)
		return 1;
	for (long n = 2; n < LIMIT; n++) {
		if (composite[n])
			continue;
		primes++;
		for (long multiple = n * n; multiple < LIMIT; multiple += n)
			composite[multiple] = 1;
	}
	free(composite);
	printf("%ld primes below %d\n", primes, LIMIT);
	return 0;
}
