// A task function in a file that can be unloaded. It is built twice, under two names.
int PLUGIN_TASK(void *unused);

int PLUGIN_TASK(void *unused) {
    (void)unused;
    return 0;
}
