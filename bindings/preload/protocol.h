/* What the preload shim, which is C and links libc alone, shares with the rankbind command. */
#ifndef RANKBIND_PRELOAD_PROTOCOL_H
#define RANKBIND_PRELOAD_PROTOCOL_H

#include <stddef.h>

/* The shim runs `rankbind __resume PRELOAD FILE ARGV0 ARGV1 ...`, where PRELOAD is the
 * LD_PRELOAD=... entry that it kept from the wrapper, or empty. With no more words it only exits.
 */
#define RANKBIND_RESUME_COMMAND "__resume"

/* Set in a rank that rankbind has dealt with, and so in its children. */
#define RANKBIND_BOUND_VARIABLE "RANKBIND_BOUND"

/* Set beside it where the shim did the binding. apps/rankbind/undo.hpp says why. */
#define RANKBIND_UNDO_VARIABLE "RANKBIND_INHERITED"

/* Names the rank, where the shim's binding included an exchange. It outlasts an undoing, because a
 * second exchange would read the first one's records, and other ranks might not come to it. */
#define RANKBIND_EXCHANGED_VARIABLE "RANKBIND_EXCHANGED"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether this command line starts ranks or shells of its own, which binding it would confine, or
 * is numactl choosing CPUs, which refuses any that are outside its mask. */
int rankbind_is_launcher(char* const* argv);

/* An OpenMP runtime that pins threads cuts the first thread's mask to one place before main. This
 * adds the CPUs of all its places to a cpu_set_t of `bytes`, and returns how many places there are.
 */
int rankbind_add_openmp_places(void* mask, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
