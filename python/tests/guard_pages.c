// An allocator to preload into glibc programs. Once `guard` has been called, each block of more than
// 256 bytes lies against a page that cannot be read, and cannot be read itself once it is freed.
// That covers all the buffers of compiled code, whose padding alone is that long.

#include <errno.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);
size_t malloc_usable_size(void *);

#define SPAN ((size_t)1 << 40)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static char *region;
static size_t page, *sizes;  // The size of the block that starts in each page.
static atomic_size_t used;
static int at_end;

// Chooses which end of each later block touches its guard.
void guard(int end) {
    if (!region) {
        used = page = getpagesize();
        sizes = mmap(0, SPAN / page * sizeof *sizes, PROT_READ | PROT_WRITE, ANONYMOUS, -1, 0);
        region = mmap(0, SPAN, PROT_NONE, ANONYMOUS, -1, 0);
    }
    at_end = end;
}

static int wants(size_t size) { return region && size > 256 && size < (size_t)1 << 32; }
static int owns(void *block) { return region && (uintptr_t)block - (uintptr_t)region < SPAN; }
static size_t *size_of(void *block) { return &sizes[((char *)block - region) / page]; }
static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static void *allocate(size_t size, size_t alignment) {
    size_t room = round_up(size, page), offset = atomic_fetch_add(&used, room + page);
    if (offset + room >= SPAN || mprotect(region + offset, room, PROT_READ | PROT_WRITE)) return 0;
    char *block = region + offset + (at_end ? (room - size) / alignment * alignment : 0);
    *size_of(block) = size;
    return block;
}

void *malloc(size_t size) { return wants(size) ? allocate(size, 16) : __libc_malloc(size); }

void *calloc(size_t count, size_t size) {
    size_t all;
    int ours = !__builtin_mul_overflow(count, size, &all) && wants(all);
    return ours ? allocate(all, 16) : __libc_calloc(count, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    int ours = wants(size) && alignment <= page;
    *block = ours ? allocate(size, alignment) : __libc_memalign(alignment, size);
    return *block ? 0 : ENOMEM;
}

void free(void *block) {
    if (!owns(block)) return __libc_free(block);
    char *start = (char *)block - (uintptr_t)block % page;
    mmap(start, round_up(*size_of(block), page), PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0);
}

void *realloc(void *block, size_t size) {
    if (!owns(block) && !wants(size)) return __libc_realloc(block, size);
    size_t held = owns(block) ? *size_of(block) : malloc_usable_size(block);
    void *moved = malloc(size);
    if (moved && block) {
        memcpy(moved, block, held < size ? held : size);
        free(block);
    }
    return moved;
}
