/* What the preload shim, which is C and links libc alone, shares with the rankbind command. */
#ifndef RANKBIND_PRELOAD_PROTOCOL_H
#define RANKBIND_PRELOAD_PROTOCOL_H

/* The shim runs: rankbind __resume HOW FILE ARGV0 ARGV1 ... */
#define RANKBIND_RESUME_COMMAND "__resume"
#define RANKBIND_RESUME_LINKED "linked"
#define RANKBIND_RESUME_PRELOADED "preloaded"

/* Set in a rank that rankbind has dealt with, and so in its children. */
#define RANKBIND_BOUND_VARIABLE "RANKBIND_BOUND"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether this command line starts ranks or shells of its own. Binding it would confine them all.
 */
int rankbind_is_launcher(char* const* argv);

#ifdef __cplusplus
}
#endif

#endif
