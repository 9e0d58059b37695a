/* How a scheduler's plugin passes options to rankbind. It is C, for plugins and the shim. */
#ifndef RANKBIND_OPTIONS_PLUGIN_VARIABLES_H
#define RANKBIND_OPTIONS_PLUGIN_VARIABLES_H

/* What the user gave the plugin, as parse_plugin_options reads it. */
#define RANKBIND_PLUGIN_VARIABLE "RANKBIND_PLUGIN_OPTIONS"

/* The variable of --off. */
#define RANKBIND_OFF_VARIABLE "RANKBIND_OFF"

/* A config file that lies under all of the user's own settings. */
#define RANKBIND_SITE_POLICY_VARIABLE "RANKBIND_SITE_POLICY"

#endif
