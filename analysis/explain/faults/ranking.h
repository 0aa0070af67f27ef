// Ranks the launches that a fault may have come from, by what the trace alone holds against each.
#pragma once

#include "analysis/explain/faults/assertion.h"
#include "analysis/explain/faults/fault.h"

// The launches that were not known to have finished at a driver call, latest first. `is_whole`
// tells whether no earlier one can be pending.
call_list ranking_find_launches(struct trace *trace, const struct call *report, bool *is_whole);

// Groups those by kernel and line: the groups with evidence first, and then the latest.
suspect_group_list ranking_make(struct trace *trace, const struct call *report,
                                const call_list *launches, const struct assertion *assertion);

// The first group, if its evidence is strong and no other's is as good. Otherwise NULL.
const struct suspect_group *ranking_likeliest(const suspect_group_list *groups);

// The call that put into a graph the only kernel that an assertion names, or 0.
int64_t ranking_asserting_node(struct trace *trace, const struct call *launch,
                               const struct assertion *assertion);
