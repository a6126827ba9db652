/* script_advice.c: puts a finding about a script into the terms of its language. */
#include "language/interpreter.h"
#include "report/advice/advisor.h"

bool mp_advisor_adapt_to_script(struct mp_finding *finding)
{
    const struct mp_alloc_site *site = finding->site;
    if (!site->is_script && !(finding->frame && mp_function_is_script(finding->frame->function)))
        return true;
    struct mp_script_fix fix = mp_language_interpreter(MP_INTERPRETER_CPYTHON)
                                   ->fix(&(struct mp_script_finding){
                                       mp_finding_kind_name(finding->kind), site->type, site->via,
                                       mp_site_mean_block_bytes(site), site->is_script});
    if (!fix.malloc_matters) {
        finding->setting = NULL;
        finding->changes = 0;
    }
    if (fix.is_out_of_reach)
        finding->change = "a library manages this memory, so no edit of the script reaches it";
    else if (fix.change)
        finding->change = fix.change;
    return !fix.is_out_of_reach || finding->setting;
}
