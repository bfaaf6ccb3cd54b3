// One attempt at one URL. The body goes to a hidden file, which gets its name only when it is whole
// and on disk.
#include "fetch.h"
#include "transfer.h"
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { WRITE_BUFFER_SIZE = 256 * 1024, RECEIVE_BUFFER_SIZE = 128 * 1024, REDIRECTS_MAX = 10 };

struct download {
    struct fetch *fetch;
    struct item *item;
    struct attempt *attempt;
    brood_stream *file;
    int write_error;
    char message[CURL_ERROR_SIZE];
};

static size_t on_body(const char *data, size_t size, size_t count, void *context) {
    struct download *download = context;
    download->write_error = brood_stream_write(download->file, data, size * count, NULL);
    return download->write_error == 0 ? size * count : 0;
}

static bool configure(CURL *transfer, struct download *download) {
    const char *trust_file = download->fetch->options.trust_file;
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, download);
    curl_easy_setopt(transfer, CURLOPT_ERRORBUFFER, download->message);
    curl_easy_setopt(transfer, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_SIZE);
    curl_easy_setopt(transfer, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(transfer, CURLOPT_MAXREDIRS, (long)REDIRECTS_MAX);
    curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(transfer, CURLOPT_QUICK_EXIT, 1L); // a deadline need not wait for a lookup
    if (trust_file != NULL) curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
    return curl_easy_setopt(transfer, CURLOPT_URL, download->item->url) == CURLE_OK &&
           curl_easy_setopt(transfer, CURLOPT_USERAGENT, "brood-fetch") == CURLE_OK &&
           curl_easy_setopt(transfer, CURLOPT_PROTOCOLS_STR, "http,https") == CURLE_OK &&
           (trust_file == NULL ||
            curl_easy_setopt(transfer, CURLOPT_CAINFO, trust_file) == CURLE_OK);
}

// Every request is a GET, which is safe to repeat. These say whether that could help.
static bool is_transient_status(long status) {
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

static bool is_transient_code(CURLcode code) {
    return code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT ||
           code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING ||
           code == CURLE_PARTIAL_FILE || code == CURLE_HTTP2_STREAM;
}

static int judge(const struct download *download, CURL *transfer, CURLcode code) {
    if (download->write_error < 0)
        return brood_errors_wrap(download->write_error, "cannot write %s", download->item->name);
    if (code != CURLE_OK && code != CURLE_HTTP_RETURNED_ERROR) {
        download->attempt->transient = is_transient_code(code);
        const char *message = download->message;
        return brood_fail(-EIO, "%s", message[0] != '\0' ? message : curl_easy_strerror(code));
    }
    long status = 0;
    curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 200 && status <= 204) return 0; // not 206, which is only a part

    // The wait that a server asks for comes out of the next attempt's time, and may take half.
    curl_off_t wait = 0;
    curl_easy_getinfo(transfer, CURLINFO_RETRY_AFTER, &wait);
    if (wait > download->fetch->options.item_timeout / BROOD_SEC(2))
        return brood_fail(-EIO, "HTTP status %ld; try again in %jd s", status, (intmax_t)wait);
    if (wait > 0) download->item->not_before = brood_after(BROOD_SEC(wait));
    download->attempt->transient = is_transient_status(status);
    return brood_fail(-EIO, "HTTP status %ld", status);
}

static int receive(struct download *download) {
    brood_queue *idle_clients = download->fetch->idle_clients;
    struct client *client = NULL;
    if (brood_queue_try_get(idle_clients, &client) != 0) client = client_create();
    CURL *transfer = curl_easy_init();
    CURLcode code = CURLE_OK;
    int result = client != NULL && transfer != NULL && configure(transfer, download)
                     ? client_perform(client, transfer, &code)
                     : brood_fail(-ENOMEM, "cannot set up libcurl");
    if (result == 0) result = judge(download, transfer, code);
    curl_easy_cleanup(transfer);
    if (client != NULL && brood_queue_try_put(idle_clients, &client) != 0) client_destroy(client);
    return result;
}

static int receive_into(struct download *download, int fd) {
    const brood_stream_options options = {.buffer_size = WRITE_BUFFER_SIZE};
    int result = brood_stream_open(&download->file, fd, &options);
    if (result == 0) result = receive(download);
    if (result < 0) return brood_stream_close(download->file, result);
    result = brood_stream_close(download->file, 0);
    if (result == 0) result = brood_fdatasync(fd);
    return brood_errors_wrap(result, "cannot write %s", download->item->name);
}

static int fail_as_existing(const char *name) {
    return brood_fail(-EEXIST, "%s exists; use --overwrite or --skip-existing", name);
}

static int publish(const struct fetch *fetch, const char *hidden, const char *name) {
    const unsigned flags = fetch->options.existing == EXISTING_OVERWRITE ? 0 : RENAME_NOREPLACE;
    const int result = brood_renameat(fetch->directory, hidden, fetch->directory, name, flags);
    if (result == -EEXIST) return fail_as_existing(name);
    return brood_errors_wrap(result, "cannot write %s", name);
}

static void remove_hidden(const struct fetch *fetch, const char *hidden) {
    if (BROOD_SHIELDED(BROOD_FOREVER, brood_unlinkat(fetch->directory, hidden, 0)) < 0)
        brood_log("cannot remove %s", hidden);
}

static int save(struct download *download) {
    const struct fetch *fetch = download->fetch;
    const char *name = download->item->name;
    char hidden[80];
    snprintf(hidden, sizeof hidden, ".fetch-%d-%" PRIu64 "-%" PRIx64 ".part", getpid(),
             download->item->line, brood_now());
    const int fd = brood_openat(fetch->directory, hidden, O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0) return brood_errors_wrap(fd, "cannot write %s", name);
    int result = receive_into(download, fd);
    brood_close(fd);
    if (result == 0) result = publish(fetch, hidden, name);
    if (result < 0) remove_hidden(fetch, hidden);
    return result;
}

int download(void *context, void *item, void *attempt) {
    struct download download = {.fetch = context, .item = item, .attempt = attempt};
    const struct options *options = &download.fetch->options;
    const char *name = download.item->name;
    if (download.item->problem != NULL) return brood_fail(-EINVAL, "%s", download.item->problem);
    if (options->dry_run) return 0;

    struct statx status;
    if (options->existing != EXISTING_OVERWRITE &&
        brood_statx(download.fetch->directory, name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0)
        return options->existing == EXISTING_SKIP ? 0 : fail_as_existing(name);
    const int result = brood_sleep_until(download.item->not_before);
    return result < 0 ? result : save(&download);
}
