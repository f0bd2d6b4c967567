/* simhca: an InfiniBand adapter with one port and only the management queue pairs.
 *
 * Opening /dev/simhca plugs one in and closing it pulls it out. Whoever holds the file plays
 * both the cable and the firmware.
 */
#include <linux/kfifo.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/version.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>

#include "frame.h"

enum { PHYSICAL, WITHOUT_QP0, WITH_SILENT_QP0 };
static int virtual_function;
module_param(virtual_function, int, 0444);
MODULE_PARM_DESC(virtual_function, "Pose as an SR-IOV virtual function: 1 has no queue pair 0, and 2 a silent one");

static struct miscdevice cable;

enum { PORT = 1, PKEYS_PER_BLOCK = 32, OUTBOX_FRAMES = 2048, FIRMWARE_SECONDS = 10 };

struct buffer {
	struct ib_cqe *cqe;
	u8 *bytes;
};

struct sim_pd {
	struct ib_pd ib;
};

struct sim_ah {
	struct ib_ah ib;
	struct rdma_ah_attr attr;
};

struct sim_cq {
	struct ib_cq ib;
	bool armed;
	DECLARE_KFIFO_PTR(done, struct ib_wc);
};

struct sim_qp {
	struct ib_qp ib;
	DECLARE_KFIFO_PTR(buffers, struct buffer);
};

struct hca {
	struct ib_device ib;
	struct ib_node_info node;
	struct work_struct plug_in;
	bool registered, unplugged, answered;
	wait_queue_head_t changed;
	struct mutex asking; /* one local request at a time */
	spinlock_t lock;     /* guards what follows, and every queue */
	struct sim_qp *qps[2];
	struct ib_mad answer;
	DECLARE_KFIFO(outbox, struct frame, OUTBOX_FRAMES);
};

#define hca_of(device) container_of(device, struct hca, ib)
#define ah_of(ah) container_of(ah, struct sim_ah, ib)
#define cq_of(cq) container_of(cq, struct sim_cq, ib)
#define qp_of(qp) container_of(qp, struct sim_qp, ib)

/* With virtual DMA, a bus address is a kernel pointer. */
static void *memory_of(const struct ib_sge *sge)
{
	return (void *)(uintptr_t)sge->addr;
}

static void emit(struct hca *hca, const struct frame *frame)
{
	if (!kfifo_in_spinlocked(&hca->outbox, frame, 1, &hca->lock))
		dev_warn_ratelimited(&hca->ib.dev, "the bridge is behind: frame dropped\n");
	wake_up(&hca->changed);
}

/* The caller holds the lock. */
static void complete_work(struct ib_cq *ibcq, const struct ib_wc *wc)
{
	struct sim_cq *cq = cq_of(ibcq);

	WARN_ON_ONCE(!kfifo_in(&cq->done, wc, 1));
	if (cq->armed) {
		cq->armed = false;
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	}
}

static int ask_firmware(struct hca *hca, const void *request, void *reply)
{
	struct frame frame = { .kind = FRAME_LOCAL };
	int error;

	memcpy(frame.mad, request, sizeof(frame.mad));
	mutex_lock(&hca->asking);
	hca->answered = false;
	emit(hca, &frame);
	wait_event_timeout(hca->changed, hca->answered || hca->unplugged, FIRMWARE_SECONDS * HZ);
	spin_lock_irq(&hca->lock);
	error = hca->answered ? 0 : -EIO;
	memcpy(reply, &hca->answer, sizeof(hca->answer));
	spin_unlock_irq(&hca->lock);
	mutex_unlock(&hca->asking);
	return error;
}

static int get_attribute(struct hca *hca, __be16 id, u32 modifier, void *data, size_t size)
{
	struct ib_smp smp = {
		.base_version = 1,
		.mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = IB_MGMT_METHOD_GET,
		.attr_id = id,
		.attr_mod = cpu_to_be32(modifier),
	};

	if (ask_firmware(hca, &smp, &smp) || smp.status)
		return -EIO;
	memcpy(data, smp.data, size);
	return 0;
}

static int process_mad(struct ib_device *device, int flags, u32 port, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	const struct ib_mad_hdr *header = &in->mad_hdr;
	struct ib_event event = { .device = device, .element.port_num = port };
	bool set = header->method == IB_MGMT_METHOD_SET;
	bool for_sma = (header->mgmt_class == IB_MGMT_CLASS_SUBN_LID_ROUTED ||
			header->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE) &&
		       header->attr_id != IB_SMP_ATTR_SM_INFO;

	if (!(set || header->method == IB_MGMT_METHOD_GET) ||
	    !(for_sma || header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT))
		return IB_MAD_RESULT_SUCCESS;
	if (for_sma && virtual_function == WITH_SILENT_QP0)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	if (ask_firmware(hca_of(device), in, out))
		return IB_MAD_RESULT_FAILURE;
	if (set && for_sma) { /* makes the core read the port again */
		event.event = header->attr_id == IB_SMP_ATTR_PKEY_TABLE ? IB_EVENT_PKEY_CHANGE :
									  IB_EVENT_LID_CHANGE;
		ib_dispatch_event(&event);
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr, struct ib_udata *udata)
{
	attr->sys_image_guid = hca_of(device)->node.sys_guid;
	attr->max_pkeys = be16_to_cpu(hca_of(device)->node.partition_cap);
	attr->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	union {
		struct ib_port_info info;
		u8 bytes[IB_SMP_DATA_SIZE];
	} data;
	const struct ib_port_info *info = &data.info;
	int error = get_attribute(hca_of(device), IB_SMP_ATTR_PORT_INFO, port, &data, sizeof(data));

	if (error)
		return error;
	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->lid = be16_to_cpu(info->lid);
	attr->lmc = info->mkeyprot_resv_lmc & 7;
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = info->neighbormtu_mastersmsl & 0xf;
	attr->port_cap_flags = be32_to_cpu(info->cap_mask);
	attr->state = info->linkspeed_portstate & 0xf;
	attr->phys_state = info->portphysstate_linkdown >> 4;
	attr->active_width = info->link_width_active;
	/* LinkSpeedExtActive, left in the high half of its byte, is already an ib_port_speed. */
	attr->active_speed = (data.bytes[62] & 0xf0) ?: info->linkspeedactive_enabled >> 4;
	attr->max_mtu = info->inittypereply_mtucap & 0xf;
	attr->active_mtu = info->neighbormtu_mastersmsl >> 4;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = be16_to_cpu(hca_of(device)->node.partition_cap);
	return 0;
}

static int query_gid(struct ib_device *device, u32 port, int index, union ib_gid *gid)
{
	struct ib_port_attr attr = {};
	int error = query_port(device, port, &attr);

	gid->global.subnet_prefix = cpu_to_be64(attr.subnet_prefix);
	gid->global.interface_id = hca_of(device)->node.port_guid;
	return error;
}

static int query_pkey(struct ib_device *device, u32 port, u16 index, u16 *pkey)
{
	__be16 block[PKEYS_PER_BLOCK] = {};
	int error = get_attribute(hca_of(device), IB_SMP_ATTR_PKEY_TABLE, index / PKEYS_PER_BLOCK,
				  block, sizeof(block));

	*pkey = be16_to_cpu(block[index % PKEYS_PER_BLOCK]);
	return error;
}

static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *fixed)
{
	fixed->gid_tbl_len = 1;
	fixed->pkey_tbl_len = be16_to_cpu(hca_of(device)->node.partition_cap);
	fixed->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	if (virtual_function == WITHOUT_QP0)
		fixed->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
	fixed->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int modify_port(struct ib_device *device, u32 port, int mask, struct ib_port_modify *change)
{
	struct frame frame = { .kind = FRAME_IS_SM, .mad = { !!(change->set_port_cap_mask & IB_PORT_SM) } };

	if ((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM)
		emit(hca_of(device), &frame);
	return 0;
}

static int create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	ah_of(ah)->attr = *init->ah_attr;
	return 0;
}

/* Without this, the MAD layer matches no LID-routed reply to its request. */
static int query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	*attr = ah_of(ah)->attr;
	return 0;
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *init, struct uverbs_attr_bundle *user)
#else
static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *init, struct ib_udata *user)
#endif
{
	return kfifo_alloc(&cq_of(cq)->done, init->cqe, GFP_KERNEL);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	kfifo_free(&cq_of(cq)->done);
	return 0;
}

static int poll_cq(struct ib_cq *cq, int most, struct ib_wc *wc)
{
	return kfifo_out_spinlocked(&cq_of(cq)->done, wc, most, &hca_of(cq->device)->lock);
}

static int req_notify_cq(struct ib_cq *cq, enum ib_cq_notify_flags flags)
{
	struct hca *hca = hca_of(cq->device);
	unsigned long irq;
	bool missed;

	spin_lock_irqsave(&hca->lock, irq);
	cq_of(cq)->armed = true;
	missed = !kfifo_is_empty(&cq_of(cq)->done);
	spin_unlock_irqrestore(&hca->lock, irq);
	return missed && (flags & IB_CQ_REPORT_MISSED_EVENTS);
}

static void set_qp(struct ib_qp *qp, struct sim_qp *value)
{
	struct hca *hca = hca_of(qp->device);

	spin_lock_irq(&hca->lock);
	hca->qps[qp->qp_num] = value;
	spin_unlock_irq(&hca->lock);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	if (init->qp_type != IB_QPT_SMI && init->qp_type != IB_QPT_GSI)
		return -EOPNOTSUPP;
	if (kfifo_alloc(&qp_of(qp)->buffers, init->cap.max_recv_wr, GFP_KERNEL))
		return -ENOMEM;
	qp->qp_num = init->qp_type == IB_QPT_GSI;
	set_qp(qp, qp_of(qp));
	return 0;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	set_qp(qp, NULL);
	kfifo_free(&qp_of(qp)->buffers);
	return 0;
}

/* ibsim knows no partitions, so the far end's check is made here. It is that of a subnet where only
 * the subnet manager is a full member of the default partition, and no agent is in any other.
 */
static bool is_admitted(struct ib_qp *qp, u16 index, const struct frame *frame)
{
	const struct ib_mad_hdr *header = (const void *)frame->mad;
	u16 pkey;

	if (ib_get_cached_pkey(qp->device, PORT, index, &pkey))
		return false;
	return pkey == IB_DEFAULT_PKEY_FULL ||
	       (pkey == IB_DEFAULT_PKEY_PARTIAL && header->mgmt_class == IB_MGMT_CLASS_SUBN_ADM);
}

/* The MAD layer posts one request at a time, here and in post_recv. */
static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	const struct ib_ud_wr *ud = ud_wr(wr);
	struct hca *hca = hca_of(qp->device);
	struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .opcode = IB_WC_SEND, .qp = qp };
	struct frame frame = {
		.kind = FRAME_PACKET,
		.sl = rdma_ah_get_sl(&ah_of(ud->ah)->attr),
		.lid = rdma_ah_get_dlid(&ah_of(ud->ah)->attr),
		.source_qp = qp->qp_num,
		.target_qp = ud->remote_qpn,
	};
	unsigned long irq;
	size_t at = 0;
	int i;

	for (i = 0; i < wr->num_sge; i++) {
		size_t size = min_t(size_t, wr->sg_list[i].length, sizeof(frame.mad) - at);

		memcpy(frame.mad + at, memory_of(&wr->sg_list[i]), size);
		at += size;
	}
	spin_lock_irqsave(&hca->lock, irq);
	complete_work(qp->send_cq, &wc);
	spin_unlock_irqrestore(&hca->lock, irq);
	if (qp->qp_type == IB_QPT_SMI ? virtual_function == PHYSICAL : is_admitted(qp, ud->pkey_index, &frame))
		emit(hca, &frame);
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct buffer buffer = { wr->wr_cqe, memory_of(wr->sg_list) };

	if (kfifo_in_spinlocked(&qp_of(qp)->buffers, &buffer, 1, &hca_of(qp->device)->lock))
		return 0;
	*bad = wr;
	return -ENOMEM;
}

/* The caller holds the lock. As on a real adapter, a packet that finds no buffer is lost. */
static void receive(struct hca *hca, const struct frame *frame)
{
	struct sim_qp *qp = frame->target_qp < ARRAY_SIZE(hca->qps) ? hca->qps[frame->target_qp] : NULL;
	struct buffer buffer;

	if (!qp || !kfifo_get(&qp->buffers, &buffer))
		return;
	memcpy(buffer.bytes + sizeof(struct ib_grh), frame->mad, sizeof(frame->mad));
	complete_work(qp->ib.recv_cq, &(struct ib_wc){
		.wr_cqe = buffer.cqe,
		.opcode = IB_WC_RECV,
		.qp = &qp->ib,
		.byte_len = sizeof(struct ib_grh) + sizeof(frame->mad),
		.src_qp = frame->source_qp,
		.slid = frame->lid,
		.sl = frame->sl,
		.port_num = PORT,
	});
}

/* The core starts the MAD layer only on a device that has these too. */
static int keep_pd(struct ib_pd *pd, struct ib_udata *udata) { return 0; }
static int destroy_ah(struct ib_ah *ah, u32 flags) { return 0; }
static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata) { return 0; }
static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata) { return 0; }
static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access) { return ERR_PTR(-EOPNOTSUPP); }
static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 address, int access,
				 struct ib_udata *udata) { return ERR_PTR(-EOPNOTSUPP); }

static const struct ib_device_ops verbs = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.alloc_pd = keep_pd,
	.create_ah = create_ah,
	.create_cq = create_cq,
	.create_qp = create_qp,
	.dealloc_pd = keep_pd,
	.dereg_mr = dereg_mr,
	.destroy_ah = destroy_ah,
	.destroy_cq = destroy_cq,
	.destroy_qp = destroy_qp,
	.get_dma_mr = get_dma_mr,
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.modify_qp = modify_qp,
	.poll_cq = poll_cq,
	.post_recv = post_recv,
	.post_send = post_send,
	.process_mad = process_mad,
	.query_ah = query_ah,
	.query_device = query_device,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.query_port = query_port,
	.reg_user_mr = reg_user_mr,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_ah, sim_ah, ib),
	INIT_RDMA_OBJ_SIZE(ib_cq, sim_cq, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, sim_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_qp, sim_qp, ib),
};

/* Not done in open(), because it needs answers from the process that opens. */
static void plug_in(struct work_struct *work)
{
	struct hca *hca = container_of(work, struct hca, plug_in);
	struct ib_device *ib = &hca->ib;
	int error = get_attribute(hca, IB_SMP_ATTR_NODE_INFO, 0, &hca->node, sizeof(hca->node)) ?:
		    get_attribute(hca, IB_SMP_ATTR_NODE_DESC, 0, ib->node_desc, sizeof(ib->node_desc));

	ib->dev.parent = cable.this_device; /* which sysfs shows as "device" */
	ib->node_guid = hca->node.node_guid;
	ib->node_type = RDMA_NODE_IB_CA;
	ib->phys_port_cnt = 1;
	ib->num_comp_vectors = 1;
	ib_set_device_ops(ib, &verbs);
	error = error ?: ib_register_device(ib, "sim%d", NULL);
	hca->registered = !error;
	if (error)
		pr_err("simhca: cannot register: %d\n", error);
}

static int cable_open(struct inode *inode, struct file *file)
{
	struct hca *hca = ib_alloc_device(hca, ib);

	if (!hca)
		return -ENOMEM;
	INIT_KFIFO(hca->outbox);
	INIT_WORK(&hca->plug_in, plug_in);
	init_waitqueue_head(&hca->changed);
	mutex_init(&hca->asking);
	spin_lock_init(&hca->lock);
	file->private_data = hca;
	queue_work(system_long_wq, &hca->plug_in);
	return stream_open(inode, file);
}

static int cable_release(struct inode *inode, struct file *file)
{
	struct hca *hca = file->private_data;

	hca->unplugged = true;
	wake_up(&hca->changed);
	flush_work(&hca->plug_in);
	if (hca->registered)
		ib_unregister_device(&hca->ib);
	ib_dealloc_device(&hca->ib);
	return 0;
}

static ssize_t cable_read(struct file *file, char __user *to, size_t size, loff_t *offset)
{
	struct hca *hca = file->private_data;
	struct frame frame;

	if (size != sizeof(frame))
		return -EINVAL;
	if (!kfifo_out_spinlocked(&hca->outbox, &frame, 1, &hca->lock))
		return -EAGAIN;
	return copy_to_user(to, &frame, size) ? -EFAULT : (ssize_t)size;
}

static ssize_t cable_write(struct file *file, const char __user *from, size_t size, loff_t *offset)
{
	struct hca *hca = file->private_data;
	struct frame frame;

	if (size != sizeof(frame))
		return -EINVAL;
	if (copy_from_user(&frame, from, size))
		return -EFAULT;
	spin_lock_irq(&hca->lock);
	if (frame.kind == FRAME_LOCAL) {
		memcpy(&hca->answer, frame.mad, sizeof(hca->answer));
		hca->answered = true;
		wake_up(&hca->changed);
	} else {
		receive(hca, &frame);
	}
	spin_unlock_irq(&hca->lock);
	return size;
}

static __poll_t cable_poll(struct file *file, poll_table *table)
{
	struct hca *hca = file->private_data;

	poll_wait(file, &hca->changed, table);
	return kfifo_is_empty(&hca->outbox) ? 0 : EPOLLIN;
}

static const struct file_operations cable_operations = {
	.owner = THIS_MODULE,
	.open = cable_open,
	.release = cable_release,
	.read = cable_read,
	.write = cable_write,
	.poll = cable_poll,
};

static struct miscdevice cable = { .minor = MISC_DYNAMIC_MINOR, .name = "simhca", .fops = &cable_operations };

static int __init simhca_init(void)
{
	int error = misc_register(&cable);

	if (error || virtual_function == PHYSICAL)
		return error;
	/* Programs know a virtual function by this link, wherever it leads. */
	error = sysfs_create_link(&cable.this_device->kobj, &THIS_MODULE->mkobj.kobj, "physfn");
	if (error)
		misc_deregister(&cable);
	return error;
}

static void __exit simhca_exit(void)
{
	misc_deregister(&cable);
}

module_init(simhca_init);
module_exit(simhca_exit);
MODULE_DESCRIPTION("An InfiniBand adapter whose cable is a character device");
MODULE_LICENSE("Dual MIT/GPL");
