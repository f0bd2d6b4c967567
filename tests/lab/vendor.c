/* vendor: NVIDIA's management class 0x0A, answered from register images.
 *
 * WIRE_VENDOR holds a folder for each LID, which tests/it/support/registers.rs writes. An image that
 * is not there is taken from the folder "model" within it.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { GET = 0x01, GENERAL_INFO = 0x17, ACCESS_REGISTER = 0x51 };
enum { PMLP = 0x5002, PPCNT = 0x5008, PLIB = 0x500a, PDDR = 0x5031, PPHCR = 0x503e, MFSM = 0x9003 };
enum { NO_CLASS = 0x04, NO_METHOD = 0x0c, NO_REGISTER = 0x14, BAD_VALUE = 0x1c, SILENT = -1 };
enum { BLOCK = 220, MODULE_PAGE = 3 };

static uint32_t word(const uint8_t *at) { return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3]; }

static int load(unsigned lid, const char *name, void *out, size_t room)
{
	char path[512];
	snprintf(path, sizeof path, "%s/%u/%s", getenv("WIRE_VENDOR"), lid, name);
	FILE *file = fopen(path, "re");
	snprintf(path, sizeof path, "%s/%u/model/%s", getenv("WIRE_VENDOR"), lid, name);
	if (!file && !(file = fopen(path, "re")))
		return 0;
	int found = !room || fread(out, 1, room, file);
	fclose(file);
	return found;
}

/* What the marker files of a device's folder say. */
struct device {
	int64_t expires_ms;
	char has_class, has_key, is_switch, local_ports_only, dbm_only;
};

/* This code runs inside the program that is measured, and opening these files for every request would
 * take longer than the program's own work. So they are remembered for a tenth of a second. */
static const struct device *device(unsigned lid)
{
	static struct device all[1 << 16];
	struct device *it = &all[lid & 0xffff];
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	int64_t now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
	if (now_ms >= it->expires_ms)
		*it = (struct device){now_ms + 100, load(lid, "general", NULL, 0), load(lid, "key", NULL, 0),
				      load(lid, "switch", NULL, 0), load(lid, "local-ports-only", NULL, 0),
				      load(lid, "dbm-only", NULL, 0)};
	return it;
}

/* The IB port that a register's first word names, or 0. IB port n of a switch is its local port 2n - 1. */
static unsigned port_of(unsigned lid, const uint8_t *asked, int has_pnat)
{
	unsigned number = asked[1], pnat = has_pnat ? asked[2] >> 6 : 0;
	if (!device(lid)->is_switch)
		return !pnat && number == 1;
	if (pnat)
		return pnat == 1 && !device(lid)->local_ports_only ? number : 0;
	return number % 2 ? (number + 1) / 2 : 0;
}

static int read_register(unsigned lid, unsigned id, const uint8_t *asked, uint8_t *out, size_t room)
{
	int has_pnat = id == PPCNT || id == PDDR || id == PPHCR;
	unsigned page = id == PPCNT ? asked[3] & 0x3f : id == PDDR ? asked[7] : 0;
	char name[64];
	if (id == MFSM) { /* There is one image for each tachometer. */
		snprintf(name, sizeof name, "%04x-%u", id, asked[0]);
		return load(lid, name, out, room) ? 0 : BAD_VALUE;
	}
	if (!has_pnat && id != PMLP && id != PLIB) {
		snprintf(name, sizeof name, "%04x", id);
		return load(lid, name, out, room) ? 0 : NO_REGISTER;
	}
	int in_dbm = id == PDDR && page == MODULE_PAGE && (!(asked[4] & 0x20) || device(lid)->dbm_only);
	snprintf(name, sizeof name, "%u-%04x-%02x%s", port_of(lid, asked, has_pnat), id, page, in_dbm ? "-dbm" : "");
	if (!load(lid, name, out, room))
		return BAD_VALUE;
	out[1] = asked[1];
	if (id == PPCNT || id == PDDR)
		memcpy(out, asked, 8);
	return 0;
}

/* Turns a copy of the request into its reply. Returns the MAD status, or -1 if the device stays silent. */
int serve_vendor(unsigned lid, uint8_t *mad)
{
	unsigned attribute = mad[16] << 8 | mad[17], id = word(mad + 20), block = mad[33] & 1;
	uint8_t key[8] = {0}, image[2 * BLOCK] = {0};

	if (!getenv("WIRE_VENDOR") || !device(lid)->has_class)
		return NO_CLASS;
	if (device(lid)->has_key && load(lid, "key", key, sizeof key) && memcmp(key, mad + 24, sizeof key))
		return SILENT;
	if (mad[3] != GET)
		return NO_METHOD;
	if (attribute == GENERAL_INFO)
		return load(lid, "general", mad + 32, 224) ? 0 : NO_METHOD;
	if (attribute != ACCESS_REGISTER)
		return NO_METHOD;
	int status = read_register(lid, id, mad + 36, image, sizeof image);
	if (!status)
		memcpy(mad + 36, image + BLOCK * block, BLOCK);
	return status;
}
