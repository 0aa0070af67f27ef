// The support code of exported programs. Each piece starts with a line that names it.
//: check
#define CHECK(call) check((int)(call), #call, __LINE__)

static void check(int code, const char *call, int line)
{
    if (code == 0)
        return;
    printf("failed %d at line %d: %s\n", code, line, call);
    exit(1);
}

//: poll
// The program saw this work finished.
#define POLL(call) for (int code; (code = (call)) != 0;) check(code == CUDA_ERROR_NOT_READY ? 0 : code, #call, __LINE__)

//: variant
// For the variants of a function that cuda.h no longer declares.
#define VARIANT(name) ((CUresult (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))

//: load
// Reads a data file from beside the source, or from the current folder.
static void *load(const char *name, size_t size)
{
    char beside[4096];
    const char *slash = strrchr(__FILE__, '/');
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - __FILE__) : 0, __FILE__, name);
    FILE *file = fopen(beside, "rb");
    file = file ? file : fopen(name, "rb");
    void *bytes = calloc(1, size + 1);
    if (!file || !bytes || fread(bytes, 1, size, file) != size) {
        fprintf(stderr, "cannot read %s\n", name);
        exit(2);
    }
    fclose(file);
    return bytes;
}

//: pointer
static void set_pointer(void *at, CUdeviceptr pointer)
{
    memcpy(at, &pointer, sizeof pointer);
}

//: wrap
// Wraps a fatbin as nvcc does. Any further images are those that it was linked from.
static void *wrap(size_t count, const void *const *images)
{
    struct { int magic, version; const void *image, **linked, *list[]; } *wrapper =
        calloc(1, sizeof *wrapper + count * sizeof *images);
    wrapper->magic = 0x466243b1;
    wrapper->version = count > 1 ? 2 : 1;
    wrapper->image = images[0];
    wrapper->linked = count > 1 ? memcpy(wrapper->list, images + 1, (count - 1) * sizeof *images) : NULL;
    return wrapper;
}

//: symbol
void **__cudaRegisterFatBinary(void *);
void __cudaRegisterFatBinaryEnd(void **);
void __cudaRegisterVar(void **, void *, const char *, const char *, int, size_t, int, int);

// Does what nvcc's start-up code does for a __device__ or __constant__ variable.
static void *symbol(void *fatbin, const char *name, size_t size)
{
    void *variable = calloc(1, size);
    void **handle = __cudaRegisterFatBinary(fatbin);
    __cudaRegisterVar(handle, variable, name, name, 0, size, 0, 0);
    __cudaRegisterFatBinaryEnd(handle);
    return variable;
}

//: stage
// What the host wrote, on its way into rows of host memory.
static struct staged {
    struct staged *next;
    char *target;
    size_t width, height, depth, pitch, slice_pitch;
    char bytes[];
} *staged;

static void stage(void *target, size_t width, size_t height, size_t depth, size_t pitch, size_t slice_pitch)
{
    staged = calloc(1, sizeof *staged + width * height * depth);
    *staged = (struct staged){NULL, target, width, height, depth, pitch, slice_pitch};
}

static void write_rows(const struct staged *data)
{
    for (size_t row = 0; row < data->height * data->depth; row++)
        memcpy(data->target + row / data->height * data->slice_pitch + row % data->height * data->pitch,
               data->bytes + row * data->width, data->width);
}

//: deliver
// As a host function, it writes when the stream gets there, so that nothing else has to wait.
static void deliver(void *data)
{
    write_rows(data);
    free(data);
}

//: change
// Host memory before and after a change, which the GPU may have made.
static struct change {
    char *target;
    size_t size, half;
    int is_certain;
    char bytes[];
} *noted;

static void note_change(void *target, size_t size, size_t both, int is_certain)
{
    noted = calloc(1, sizeof *noted + both);
    *noted = (struct change){target, size, both / 2, is_certain};
}

// Makes it in the words that the GPU has left as they were.
static void change(void *argument)
{
    struct change *data = argument;
    for (size_t at = 0; at < data->size; at += 4) {
        size_t size = data->size - at < 4 ? data->size - at : 4;
        const char *before = data->bytes + at, *after = before + data->half;
        if (data->is_certain || (memcmp(before, after, size) && !memcmp(data->target + at, before, size)))
            memcpy(data->target + at, after, size);
    }
    free(data);
}

//: bounded
// The work may be waiting for what follows.
static void wait_a_second(CUevent event)
{
    for (int i = 0; i < 1000 && cuEventQuery(event) == CUDA_ERROR_NOT_READY; i++)
        usleep(1000);
}

//: offer
// What the host nodes of the running graphs wrote.
static struct staged *offered;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void offer(void *data)
{
    pthread_mutex_lock(&lock);
    ((struct staged *)data)->next = offered;
    offered = data;
    pthread_mutex_unlock(&lock);
}

static void withdraw(void *data)
{
    pthread_mutex_lock(&lock);
    struct staged **link = &offered;
    while (*link != data)
        link = &(*link)->next;
    *link = (*link)->next;
    pthread_mutex_unlock(&lock);
    free(data);
}

// Stands in for the program's host functions.
static void host_function(void)
{
    pthread_mutex_lock(&lock);
    for (const struct staged *data = offered; data; data = data->next)
        write_rows(data);
    pthread_mutex_unlock(&lock);
}

//: callback
// Stands in for the program's host functions.
static void host_function(void)
{
}

//: relax
// In its default mode, a capture forbids allocating and waiting. A second call restores the mode.
static void swap_capture_mode(void)
{
    static CUstreamCaptureMode other = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&other);
}

//: devices
// This machine's ordinal for each recorded one.
enum { MOST_DEVICES = 64 };
static int device_here[MOST_DEVICES];

// The recorded process saw that many GPUs, and used those that have a name. Each of them gets one
// of its own: by preference with its name, and then with its ordinal.
static void choose_devices(int seen, const char *const used[MOST_DEVICES])
{
    char names[MOST_DEVICES][128] = {{0}}, placed[MOST_DEVICES] = {0}, taken[MOST_DEVICES] = {0};
    int present = 0, needed = 0, first = 0;
    CHECK(cuInit(0));
    CHECK(cuDeviceGetCount(&present));
    present = present < MOST_DEVICES ? present : MOST_DEVICES;
    for (int here = 0; here < present; here++)
        CHECK(cuDeviceGetName(names[here], sizeof names[here], here));
    for (int recorded = 0; recorded < MOST_DEVICES; recorded++) {
        if (used[recorded] && !needed++)
            first = recorded;
    }
    if (needed > present) {
        fprintf(stderr, "the recorded process used %d GPUs, and this machine has %d\n", needed, present);
        exit(2);
    }
    for (int pass = 0; pass < 4; pass++) {
        int by_name = pass < 2, by_ordinal = pass % 2 == 0;
        for (int recorded = 0; recorded < MOST_DEVICES; recorded++) {
            for (int here = 0; here < present && used[recorded] && !placed[recorded]; here++) {
                if (taken[here] || (by_name && strcmp(used[recorded], names[here])) || (by_ordinal && here != recorded))
                    continue;
                device_here[recorded] = here;
                placed[recorded] = taken[here] = 1;
            }
        }
    }
    // An unused device shares a used one's place, and one that did not exist must not exist here.
    for (int recorded = 0; recorded < MOST_DEVICES; recorded++) {
        if (!used[recorded])
            device_here[recorded] = recorded < seen ? device_here[first] : recorded < present ? present : recorded;
    }
}

//: reserve
// Each process has another random layout, and most leave the recorded addresses free.
static void reserve(CUdeviceptr start, size_t size)
{
    CUdeviceptr given = 0;
    CUresult result = cuMemAddressReserve(&given, size, 0, start, 0);
    if (!result && given == start)
        return;
    if (result == CUDA_ERROR_NOT_SUPPORTED) {
        fprintf(stderr, "keeping the recorded addresses needs virtual memory management, which this GPU lacks\n");
        exit(2);
    }
    char attempts[32];
    snprintf(attempts, sizeof attempts, "%s.", getenv("REPRO_ATTEMPTS") ? getenv("REPRO_ATTEMPTS") : "");
    if (strlen(attempts) < 16 && !setenv("REPRO_ATTEMPTS", attempts, 1))
        execl("/proc/self/exe", "repro", (char *)NULL);
    fprintf(stderr, "the recorded addresses are taken; is address randomisation off?\n");
    exit(2);
}

//: map
// Memory lies at its recorded addresses, in pages that allocations share. They are the host's if
// host_users has a bit for each device that may use them.
static CUresult map_pages(CUdeviceptr start, size_t size, int device, unsigned long long host_users)
{
    CUmemAccessDesc access[65];
    size_t count = 0;
    for (int user = 0; user < 64; user++) {
        if (host_users >> user & 1)
            access[count++] = (CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, user}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    }
    CUmemLocation home = {host_users ? CU_MEM_LOCATION_TYPE_HOST_NUMA : CU_MEM_LOCATION_TYPE_DEVICE, host_users ? 0 : device};
    access[count++] = (CUmemAccessDesc){home, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = home};
    CUmemGenericAllocationHandle memory;
    CUresult result = cuMemCreate(&memory, size, &where, 0);
    if (result)
        return result;
    result = cuMemMap(start, size, 0, memory, 0);
    cuMemRelease(memory);
    return result ? result : cuMemSetAccess(start, size, access, count);
}

//: thread
// Contexts, captures and default streams belong to threads, so each recorded one has a real one.
struct thread {
    pthread_t id;
    int started;
    sem_t begin, done;
    void (*part)(void);
};

static void *serve(void *argument)
{
    struct thread *thread = argument;
    for (sem_wait(&thread->begin); thread->part; sem_wait(&thread->begin)) {
        thread->part();
        sem_post(&thread->done);
    }
    return NULL;
}

// Runs a part on a thread, and waits for it. NULL ends the thread.
static void on_thread(struct thread *thread, void (*part)(void))
{
    if (!thread->started++ && (sem_init(&thread->begin, 0, 0) || sem_init(&thread->done, 0, 0) ||
                               pthread_create(&thread->id, NULL, serve, thread)))
        exit(2);
    thread->part = part;
    sem_post(&thread->begin);
    if (part)
        sem_wait(&thread->done);
    else
        pthread_join(thread->id, NULL);
}

//: guard
// Bytes that the next piece of work has no right to write.
enum { GUARD = 0xa5 };

static void set_guard(CUdeviceptr start, size_t size)
{
    CHECK(cuCtxSynchronize());
    CHECK(cuMemsetD8(start, GUARD, size));
    CHECK(cuCtxSynchronize());
}

static void check_guard(CUdeviceptr start, size_t size)
{
    unsigned char *bytes = calloc(1, size);
    size_t changed = 0;
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(bytes, start, size));
    for (size_t i = 0; i < size; i++)
        changed += bytes[i] != GUARD;
    free(bytes);
    if (changed == 0)
        return;
    printf("failed: it changed %zu bytes that are not its own\n", changed);
    exit(1);
}

//: end
