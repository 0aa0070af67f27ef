#include "tracer/collector/describe.h"

#include <string.h>

void describe_process(struct process *process, struct text *command,
                      const struct record_process *record, struct bytes words)
{
    for (const char *word = words.data; word < words.data + words.size; word += strlen(word) + 1) {
        text_add(command, "%s", word == words.data ? "" : " ");
        text_add_shell_word(command, word);
    }
    process->parent_pid = record->parent_pid;
    process->driver_version = record->driver_version;
    process->cupti_version = record->cupti_version;
    process->command = command->data;
}

// As nvidia-smi writes it. It adds nothing for zeros.
static void add_uuid(struct text *text, const uint8_t uuid[16])
{
    if (memcmp(uuid, (const uint8_t[16]){0}, 16) == 0)
        return;
    text_add(text, "GPU");
    for (int i = 0; i < 16; i++)
        text_add(text, "%s%02x", i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
                 uuid[i]);
}

void describe_device(struct writer *writer, int64_t process, struct record_device record,
                     struct bytes tail)
{
    cJSON *attributes = cJSON_CreateObject();
    const int32_t *values = (const int32_t *)tail.data;
    for (size_t i = 0; i < smaller(api_device_attributes->count, tail.size / sizeof *values); i++) {
        if (values[i] != INT32_MIN)
            value_add(attributes, api_device_attributes->enumerators[i].name,
                      value_from_signed(values[i]));
    }
    char *json = cJSON_PrintUnformatted(attributes);
    record.name[sizeof record.name - 1] = '\0';
    struct text uuid = {0};
    add_uuid(&uuid, record.uuid);
    writer_add_device(writer, &(struct device){process, record.ordinal, record.name, record.memory,
                                               json, uuid.data});
    text_free(&uuid);
    free(json);
    cJSON_Delete(attributes);
}
