// The survey: a short job, started by the user's own launcher command, whose ranks run the pipeline
// as far as the agreement and then end. So the real job's PMIx connections stay untouched.
//
// Its first rank prints the result, which the launcher carries to the command in front of it. That
// passes what the real job's ranks need on to them in one variable.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/bind/pipeline.hpp"

namespace rankbind {

// For the first host's leader.
SurveyResult survey_result(Agreement agreement, const Options& options, bool list_hosts);

// In a form that survives the labels and line ends that launchers add to a rank's output.
std::string to_output(const SurveyResult& result);
std::optional<SurveyResult> find_survey_result(std::string_view output);

// The value of rank_settings_variable. What does not fit in one is left out, the least needed
// first. Throws InputError if the flags alone are too long.
std::string settings_text(RankSettings settings);

}  // namespace rankbind
