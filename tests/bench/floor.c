// The least that any CUPTI subscriber costs: an empty one, on the callbacks that cutrace takes.
#include <cupti.h>
#include <stdlib.h>
#include <string.h>

int InitializeInjection(void);

static void CUPTIAPI ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *data)
{
    (void)user;
    (void)domain;
    (void)id;
    (void)data;
}

// FLOOR_HOT holds the names to leave out, each between spaces.
static int is_hot(const char *callback)
{
    const char *hot = getenv("FLOOR_HOT");
    char word[128] = " ";
    strncat(word, callback, strcspn(callback, "_") % 100);
    strncat(word, " ", 2);
    return hot && strstr(hot, word);
}

int InitializeInjection(void)
{
    const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API,
                                            CUPTI_CB_DOMAIN_RUNTIME_API};
    CUpti_SubscriberHandle subscriber;
    const char *name;
    cuptiSubscribe(&subscriber, ignore, NULL);
    for (int i = 0; i < 2; i++) {
        for (CUpti_CallbackId id = 1; id < 2048; id++) {
            if (cuptiGetCallbackName(domains[i], id, &name) == CUPTI_SUCCESS)
                cuptiEnableCallback(!is_hot(name), subscriber, domains[i], id);
        }
    }
    return 1;
}
