/* bridge NODE: plugs a simhca adapter into ibsim, in the place of that node.
 *
 * Standard input takes the lines "mute LID,LID...", "loss PERCENT", "trace 0|1" and
 * "at CLASS COUNT ACTION", which README.md explains. Each is acknowledged on standard output, where
 * the trace goes too.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "frame.h"

enum { CLASS = 1, METHOD = 3, STATUS = 4, HOP_POINTER = 6, HOP_COUNT = 7, TID = 8, ATTRIBUTE = 16,
       RMPP_TYPE = 25, RMPP_FLAGS = 26, RMPP_SEGMENT = 28, DATA = 64 }; /* offsets in a MAD */
enum { SMP_LID = 0x01, SA = 0x03, PMA = 0x04, SMP_DIRECTED = 0x81 };
enum { GET = 0x01, SET = 0x02, RESPONSE = 0x80, RETURNING = 0x80, BUSY = 0x01, UNSUPPORTED = 0x0c };
enum { SAMPLES_CONTROL = 0x10, PORT_INFO = 0x15, PERMISSIVE = 0xffff };

/* ibsim's protocol. Packets are in network order, with a LID in the first half of its word. */
enum { SIM_CONNECT = 1, SIM_DISCONNECT = 2, SIM_SET_IS_SM = 9 };
struct sim_packet { uint16_t dlid, pad0, slid, pad1; uint32_t dqp, sqp, status; uint64_t length; uint8_t mad[256]; };
struct sim_hello { uint32_t id, qp, takes_requests; char node[32]; };
struct sim_control {
	uint32_t magic, client, type, length;
	union { struct sim_hello hello; uint32_t is_sm; char bytes[64]; };
};
struct client { int fd; uint32_t id; };

/* ibsim hands requests only to a client that it takes for an SM, but a kernel sees them all. So
 * `cable` always poses as one, and `firmware` sets the port's real IsSM bit. */
static struct client cable, firmware;
static int adapter, control;
static bool muted[1 << 16], tracing;
static double loss_percent;

/* A fault that waits for a certain packet, so that it falls in mid-scan however slow the machine is. */
static struct { int class, packets_left; char action[256]; } ambush;

static unsigned be16(const uint8_t *at) { return at[0] << 8 | at[1]; }
static unsigned be32(const uint8_t *at) { return be16(at) << 16 | be16(at + 2); }
static bool is_smp(const uint8_t *mad) { return mad[CLASS] == SMP_LID || mad[CLASS] == SMP_DIRECTED; }
static bool lost(void) { return drand48() * 100 < loss_percent; }

static void name_socket(int fd, typeof(bind) *how, const char *kind, long number)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length = sprintf(name.sun_path + 1, number < 0 ? "sim:%s" : "sim:%s%ld", kind, number);
	if (how(fd, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + length + 2))
		err(1, "%s", name.sun_path + 1);
}

static struct sim_control command(struct sim_control message)
{
	message.magic = 0xdeadbeef;
	message.length = sizeof message.bytes;
	if (write(control, &message, sizeof message) < 0 || read(control, &message, sizeof message) < 0)
		err(1, "ibsim");
	if (!message.type)
		errx(1, "ibsim refused");
	return message;
}

static struct client attach(const char *node, bool takes_requests)
{
	struct sim_control message = {.type = SIM_CONNECT, .hello = {2 * getpid() + takes_requests, 0, takes_requests, ""}};
	struct client client = {.fd = socket(AF_UNIX, SOCK_DGRAM, 0)};

	snprintf(message.hello.node, sizeof message.hello.node, "%s", node);
	name_socket(client.fd, bind, "in", message.hello.id);
	client.id = command(message).hello.id;
	name_socket(client.fd, connect, "out", client.id);
	return client;
}

static void set_is_sm(bool is_sm)
{
	command((struct sim_control){.client = firmware.id, .type = SIM_SET_IS_SM, .is_sm = is_sm});
}

static void trace(const char *what, const struct frame *frame)
{
	const uint8_t *mad = frame->mad;
	struct timespec now;

	if (!tracing)
		return;
	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%ld.%06ld %s lid %u sl %u class %02x method %02x attribute %04x status %04x tid %08x%08x",
	       now.tv_sec, now.tv_nsec / 1000, what, frame->lid, frame->sl, mad[CLASS], mad[METHOD],
	       be16(mad + ATTRIBUTE), be16(mad + STATUS), be32(mad + TID), be32(mad + TID + 4));
	if (mad[CLASS] == SA && mad[RMPP_FLAGS] & 1)
		printf(" rmpp %u segment %u", mad[RMPP_TYPE], be32(mad + RMPP_SEGMENT));
	putchar('\n');
}

/* Counts a packet on the cable, and says whether it is the one to drop. */
static bool ambushed(const struct frame *frame)
{
	if (!ambush.packets_left || frame->mad[CLASS] != ambush.class || --ambush.packets_left)
		return false;
	if (!strcmp(ambush.action, "unplug")) {
		raise(SIGTERM);
	} else if (strcmp(ambush.action, "drop")) {
		int console = open("ibsim.in", O_WRONLY);
		if (console < 0 || dprintf(console, "%s\n", ambush.action) < 0)
			err(1, "ibsim.in");
		close(console);
	}
	return true;
}

static void deliver(const struct frame *frame)
{
	if (frame->kind == FRAME_PACKET) {
		bool drop = ambushed(frame) || (muted[frame->lid] && frame->mad[METHOD] & RESPONSE) || lost();
		trace(drop ? "lost-in" : "in", frame);
		if (drop)
			return;
	}
	if (write(adapter, frame, sizeof *frame) < 0)
		err(1, "adapter");
}

static void make_reply(uint8_t *mad, uint8_t status)
{
	mad[METHOD] = RESPONSE | GET;
	mad[STATUS] = mad[CLASS] == SMP_DIRECTED ? RETURNING : 0;
	mad[STATUS + 1] = status;
}

/* ibsim is silent about the attributes that it lacks, where a device refuses them. */
static bool ibsim_lacks(const uint8_t *mad)
{
	static const uint16_t sma[] = {0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1b, 0x20, 0xff90, 0};
	static const uint16_t pma[] = {0x01, 0x12, 0x15, 0x16, 0x17, 0x18, 0x19, 0x1a, 0x1b, 0x1c, 0x1d, 0};

	if ((mad[METHOD] != GET && mad[METHOD] != SET) || !(is_smp(mad) || mad[CLASS] == PMA))
		return false;
	for (const uint16_t *id = is_smp(mad) ? sma : pma; *id; id++)
		if (*id == be16(mad + ATTRIBUTE))
			return false;
	return true;
}

static void answer_for_ibsim(struct frame *frame)
{
	bool samples = frame->mad[CLASS] == PMA && be16(frame->mad + ATTRIBUTE) == SAMPLES_CONTROL;

	make_reply(frame->mad, samples ? 0 : UNSUPPORTED);
	if (samples)
		frame->mad[DATA + 2] = 7; /* Tick, as Quantum switches report it */
	deliver(frame);
}

static void from_adapter(void)
{
	struct frame frame;

	if (read(adapter, &frame, sizeof frame) < 0)
		err(1, "adapter");
	if (frame.kind == FRAME_IS_SM) {
		set_is_sm(frame.mad[0]);
		return;
	}

	bool local = frame.kind == FRAME_LOCAL;
	if (!local) {
		bool drop = ambushed(&frame) || frame.target_qp != frame.source_qp || lost();
		trace(drop ? "lost-out" : "out", &frame);
		if (drop)
			return;
	}
	if (ibsim_lacks(frame.mad)) {
		answer_for_ibsim(&frame);
		return;
	}

	uint16_t lid = local ? PERMISSIVE : frame.lid;
	struct sim_packet packet = {.dlid = htons(lid), .slid = lid == PERMISSIVE ? PERMISSIVE : 0,
				    .dqp = htonl(frame.target_qp), .sqp = htonl(frame.source_qp)};
	memcpy(packet.mad, frame.mad, sizeof packet.mad);
	if (packet.mad[CLASS] == SMP_DIRECTED)
		packet.mad[HOP_POINTER] = 0; /* ibsim walks the whole route at once */
	if (write(local ? firmware.fd : cable.fd, &packet, sizeof packet) < 0)
		err(1, "ibsim");
}

static void from_ibsim(const struct client *client)
{
	struct sim_packet packet;
	struct frame frame = {.kind = client == &cable ? FRAME_PACKET : FRAME_LOCAL};
	uint8_t *mad = frame.mad;

	if (read(client->fd, &packet, sizeof packet) < 0)
		err(1, "ibsim");
	if (packet.status && client == &cable)
		return; /* ibsim reports a loss at once; the kernel has to find out by waiting */
	frame.lid = ntohs(packet.slid);
	frame.source_qp = ntohl(packet.sqp);
	frame.target_qp = ntohl(packet.dqp);
	memcpy(mad, packet.mad, sizeof frame.mad);
	if (packet.status)
		make_reply(mad, BUSY);

	bool response = mad[METHOD] & RESPONSE;
	if (response)
		mad[TID] = mad[TID + 1] = 0; /* ibsim put its client's number there */
	if (mad[CLASS] == SMP_DIRECTED && mad[HOP_COUNT])
		mad[HOP_POINTER] = response ? 1 : mad[HOP_COUNT]; /* as the last switch leaves it */
	if (response && is_smp(mad) && be16(mad + ATTRIBUTE) == PORT_INFO)
		mad[DATA + 30] &= 0x13; /* LinkWidthSupported: up to 4X, as on real devices */
	deliver(&frame);
}

static void from_operator(void)
{
	char line[4096];

	if (!fgets(line, sizeof line, stdin))
		errx(1, "standard input was closed");
	if (!strncmp(line, "mute", 4)) {
		memset(muted, 0, sizeof muted);
		for (char *lid = strtok(line + 4, " ,\n"); lid; lid = strtok(NULL, " ,\n"))
			muted[(uint16_t)strtoul(lid, NULL, 0)] = true;
	} else if (!strncmp(line, "trace", 5)) {
		tracing = atoi(line + 5);
	} else if (sscanf(line, "loss %lf", &loss_percent) != 1 &&
		   sscanf(line, "at %i %i %255[^\n]", &ambush.class, &ambush.packets_left, ambush.action) != 3) {
		errx(1, "unknown command: %s", line);
	}
	puts("done");
}

int main(int argc, char **argv)
{
	sigset_t stop;

	if (argc != 2)
		errx(2, "usage: bridge NODE");
	setbuf(stdin, NULL); /* so that poll sees every line */
	setlinebuf(stdout);
	srand48(1);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);

	control = socket(AF_UNIX, SOCK_DGRAM, 0);
	name_socket(control, bind, "ctl", getpid());
	name_socket(control, connect, "ctl", -1);
	cable = attach(argv[1], true);
	firmware = attach(argv[1], false);
	if ((adapter = open("/dev/simhca", O_RDWR)) < 0)
		err(1, "/dev/simhca");

	/* ibsim spins when its replies find no room, so each is taken before more is sent, and no
	 * more is sent while the socket towards it is filling up. */
	enum { STOP, OPERATOR, FIRMWARE, CABLE, ADAPTER, SOURCES };
	struct pollfd sources[SOURCES] = {{signalfd(-1, &stop, 0), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0},
					  {firmware.fd, POLLIN, 0}, {cable.fd, POLLIN, 0}, {adapter, POLLIN, 0}};
	while (!sources[STOP].revents) {
		struct pollfd room = {cable.fd, POLLIN | POLLOUT, 0};
		if (poll(sources, SOURCES, -1) < 0 && errno != EINTR)
			err(1, "poll");
		if (sources[OPERATOR].revents)
			from_operator();
		else if (sources[FIRMWARE].revents)
			from_ibsim(&firmware);
		else if (sources[CABLE].revents)
			from_ibsim(&cable);
		else if (sources[ADAPTER].revents && poll(&room, 1, -1) > 0 && room.revents & POLLOUT)
			from_adapter();
	}
	set_is_sm(false);
	command((struct sim_control){.client = firmware.id, .type = SIM_DISCONNECT});
	command((struct sim_control){.client = cable.id, .type = SIM_DISCONNECT});
	return 0;
}
