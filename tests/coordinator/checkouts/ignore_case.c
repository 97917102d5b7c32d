/* Preloaded, this makes a Linux disk find a name whatever its case, and keep the case that it was made with. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

/* Each part of the path becomes the name in its folder that differs from it only by case. */
static const char *respell(const char *path, char *spelt) {
    DIR *(*list)(const char *) = dlsym(RTLD_NEXT, "opendir");
    int error = errno;
    if (strlen(path) >= PATH_MAX) return path;
    strcpy(spelt, path);
    for (char *part = spelt; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        char first = *part;
        *part = 0;
        DIR *folder = length ? list(part == spelt ? "." : spelt) : NULL;
        *part = first;
        for (struct dirent *entry; folder && (entry = readdir(folder));)
            if (strlen(entry->d_name) == length && !strncasecmp(entry->d_name, part, length))
                memcpy(part, entry->d_name, length);
        if (folder) closedir(folder);
        part += length;
    }
    errno = error;
    return spelt;
}

#define RESPELT(name)                                                       \
    long respelt_##name(const char *, long, long) __asm__(#name);           \
    long respelt_##name(const char *path, long second, long third) {        \
        char spelt[PATH_MAX];                                               \
        long (*next)(const char *, long, long) = dlsym(RTLD_NEXT, #name);   \
        return next(respell(path, spelt), second, third);                   \
    }
RESPELT(stat) RESPELT(stat64) RESPELT(lstat) RESPELT(lstat64) RESPELT(open) RESPELT(open64) RESPELT(access)
RESPELT(opendir) RESPELT(mkdir) RESPELT(rmdir) RESPELT(unlink) RESPELT(readlink)

/* A program that was built for an older C library calls these in place of stat and lstat. */
#define RESPELT_OLD(name)                                                   \
    int respelt_##name(int, const char *, void *) __asm__(#name);           \
    int respelt_##name(int version, const char *path, void *result) {       \
        char spelt[PATH_MAX];                                               \
        int (*next)(int, const char *, void *) = dlsym(RTLD_NEXT, #name);   \
        return next(version, respell(path, spelt), result);                 \
    }
RESPELT_OLD(__xstat) RESPELT_OLD(__xstat64) RESPELT_OLD(__lxstat) RESPELT_OLD(__lxstat64)
