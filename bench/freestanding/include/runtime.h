// As much of a C library as zlib, bzip2 and their workloads need, for machines that have none.

#pragma once

#include <stddef.h>
#include <stdint.h>

#define PRIx64 "llx"

typedef struct File FILE;
#define stderr ((FILE *)2)

// These know the conversions c, d, s, u and x, zero padding, and the sizes l, ll and z.
int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int sprintf(char *out, const char *format, ...);

_Noreturn void exit(int status);
int atoi(const char *digits);

void *malloc(size_t size);
void *calloc(size_t count, size_t size);
void free(void *block);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);
