// Findings about the values that some work computed.
#include <limits.h>

#include "analysis/explain/findings/wording.h"
#include "analysis/model/snapshot/pieces.h"

static void add_input(struct account *account, int index)
{
    char path[64];
    snprintf(path, sizeof path, "inputs.%d", index);
    const cJSON *input = value_at(account->finding->evidence, path);
    struct buffer buffer = account_buffer(account, path);
    text_add(account->message, index ? "; and " : " It read ");
    if (value_at(input, "value"))
        text_add(account->message, "%s from ", value_text_at(input, "value"));
    account_add_buffer(account, &buffer);
    if (!value_at(input, "infinite since"))
        return;
    snprintf(path, sizeof path, "inputs.%d.infinite since", index);
    struct work since = account_work(account, path);
    text_add(account->message, ", with an infinity that began in ");
    account_add_work(account, &since);
    account_relate_work(account, &since, "made infinite");
}

void explain_nan(struct account *account)
{
    struct buffer buffer = account_buffer(account, "buffer");
    uint64_t count = account_number(account, "nans");
    uint64_t launches = account_number(account, "launches");
    int inputs = cJSON_GetArraySize(value_at(account->finding->evidence, "inputs"));
    bool is_kernel = account->work.source.kernel;
    bool is_older = account_number(account, "older");
    bool is_delivered = !is_older && account->work.source.api->flags & API_COLLECTIVE;
    if (is_older)
        conclude(&account->inquiry, "nan-in-snapshot", " found %" PRIu64 " NaN%s already in ",
                 count, plural(count));
    else
        conclude(&account->inquiry,
                 is_delivered ? "nan-from-collective"
                 : is_kernel  ? "nan-computed"
                              : "nan-uploaded",
                 " %s %" PRIu64 " NaN%s into ", is_kernel ? "wrote" : "put", count, plural(count));
    account_add_buffer(account, &buffer);
    account_end_heading(account);
    text_add(account->message, " The first is ");
    account_add_element(account, &buffer, account_number(account, "buffer.first"));
    text_add(account->message, account_number(account, "inputs are typed")
                                   ? ", and no NaN was among the inputs."
                                   : ".");
    if (is_older)
        text_add(account->message,
                 " No work wrote it since call %" PRId64 ", where this trace starts.",
                 cut_after(account->inquiry.trace, account->work.at.process, 0));
    if (account_number(account, "guessed"))
        text_add(account->message,
                 " Its type is not known, and its bytes look like float%" PRId64 ".",
                 account_number(account, "width") * CHAR_BIT);
    for (int i = 0; i < inputs; i++)
        add_input(account, i);
    text_add(account->message, "%s From there it ", inputs ? "." : "");
    if (launches)
        text_add(account->message, "spread through %" PRIu64 " launch%s, and ", launches,
                 plural_es(launches));
    int64_t download = account_number(account, "download");
    text_add(account->message, download ? "reached the host." : "was still there at the end.");
    relate(&account->inquiry, download, "read back");
    account->inquiry.diagnosis->buffer = buffer.allocation.id;
    if (is_delivered) {
        point_at_other_ranks(&account->inquiry, &account->work.source,
                             buffer.start + account_number(account, "buffer.first"));
        return;
    }
    advise(&account->inquiry,
           is_older ? "to find where it began, record with a longer --window, or trim from earlier"
           : is_kernel
               ? "keep its inputs from 0 / 0, inf - inf, 0 * inf, and the root or logarithm "
                 "of a negative number"
               : "check the data on the host, before it is sent");
}

void explain_variation(struct account *account)
{
    struct buffer buffer = account_buffer(account, "buffer");
    bool is_atomic = account_number(account, "buffer.atomic");
    conclude(&account->inquiry, "result-varies",
             " gives other results from run to run, for equal inputs");
    account_end_heading(account);
    text_add(account->message, " Those that vary lie in ");
    account_add_buffer(account, &buffer);
    text_add(account->message, "%s They reach the host.",
             is_atomic ? ", which it updates with atomics." : ".");
    relate(&account->inquiry, account_number(account, "download"), "read back");
    account->inquiry.diagnosis->buffer = buffer.allocation.id;
    advise(&account->inquiry,
           *trace_operation(account->inquiry.trace, &account->work.source).name
               ? "call torch.use_deterministic_algorithms(True)"
           : is_atomic ? "add in a fixed order, or in integers"
                       : "look for threads that race, a clock, or atomics that decide an order");
}
