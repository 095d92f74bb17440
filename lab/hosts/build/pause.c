/* Holds a pod's namespaces open. kubeadm's upgrade check runs it with -v and waits for it to end. */
#include <signal.h>
#include <unistd.h>

static void leave(int number) { (void)number; _exit(0); }

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) return 0;
  signal(SIGINT, leave);
  signal(SIGTERM, leave);
  signal(SIGCHLD, SIG_IGN);
  for (;;) pause();
}
