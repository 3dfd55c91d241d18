// Left to themselves, the three exclusive ors use different registers.

long mix(long a, long b, long c, long d, long e, long f) { return (a ^ b) * (c ^ d) + (e ^ f); }
