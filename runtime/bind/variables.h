/* The variables by which rankbind marks a rank. It is C, because the shim reads them too. */
#ifndef RANKBIND_BIND_VARIABLES_H
#define RANKBIND_BIND_VARIABLES_H

/* Set in a rank that rankbind has dealt with, and so in its children. */
#define RANKBIND_BOUND_VARIABLE "RANKBIND_BOUND"

/* Set beside it where the shim did the binding. apps/rankbind/undo.hpp says why. */
#define RANKBIND_UNDO_VARIABLE "RANKBIND_INHERITED"

/* Names the rank, where the shim's binding included an exchange. It outlasts an undoing, because
 * the other ranks might not come to a second one. */
#define RANKBIND_EXCHANGED_VARIABLE "RANKBIND_EXCHANGED"

/* Names the job, in a rank that has been connected to the PMIx server of a launcher which demands
 * MPI_Finalize. bindings/preload/finalize_guard.c says why. */
#define RANKBIND_MUST_FINALIZE_VARIABLE "RANKBIND_MUST_FINALIZE"

#endif
