//! Pipes.

use crate::support::*;

fn pipe(rig: &Rig, packet_size: u32, packets: u32) -> Owned {
    new!(clCreatePipe(*rig.context, 0, packet_size, packets, null()), clReleaseMemObject)
}

/// The kernels `put` and `get`, which have these bodies, an `int` for each work-item and a pipe of `T`.
fn ends(rig: &Rig, ty: &str, put: &str, get: &str) -> [Owned; 2] {
    let source = format!(
        "typedef struct {{ char bytes[3]; }} Odd; typedef {ty} T;
        kernel void put(global int *all, write_only pipe T p) {{ global int *own = all + get_global_id(0); {put} }}
        kernel void get(global int *all, read_only pipe T p) {{ global int *own = all + get_global_id(0); {get} }}"
    );
    let program = rig.build(rig.source(&source), "-cl-std=CL3.0");
    ["put", "get"].map(|name| kernel_named(&program, name))
}

#[test]
fn a_pipe_takes_just_as_many_packets_as_it_has_room_for_and_wraps() {
    let rig = Rig::new();
    let put = "Odd packet = {{*own, 1, 2}}; if (write_pipe(p, &packet)) *own = -1;";
    let get = "Odd packet; *own = read_pipe(p, &packet) ? -1 : packet.bytes[0] + packet.bytes[2] - 2;";
    let ([put, get], pipe) = (ends(&rig, "Odd", put, get), pipe(&rig, 3, 70));
    for (offered, taken) in [(50, 50), (100, 70), (30, 30)] {
        let mut written = rig.run(put.set(1, *pipe), &Vec::from_iter(0..offered), &[offered as usize], &[]);
        let mut read = rig.run(get.set(1, *pipe), &[0; 128], &[128], &[]);
        for list in [&mut written, &mut read] {
            list.retain(|&value| value >= 0);
            list.sort();
        }
        assert_eq!((written.len(), &read), (taken, &written));
    }
}

#[test]
fn a_groups_reservation_keeps_its_packets_together_and_in_order() {
    let rig = Rig::new();
    for (group, size, id) in [
        ("work_group", "get_local_size(0)", "get_local_id(0)"),
        ("sub_group", "get_sub_group_size()", "get_sub_group_local_id()"),
    ] {
        let put = format!(
            "reserve_id_t r = {group}_reserve_write_pipe(p, {size});
            long4 packet = (long4)({id}, {size}, 0, *own);
            if (is_valid_reserve_id(r)) {{ write_pipe(p, r, {id}, &packet); {group}_commit_write_pipe(p, r); }}"
        );
        // One work-item reads them all, and counts those that are out of place.
        let get = "all[0] = get_pipe_num_packets(p), all[1] = get_pipe_max_packets(p);
            all[2] = is_valid_reserve_id(reserve_read_pipe(p, 257));
            reserve_id_t r = reserve_read_pipe(p, 256);
            long4 packet, last = (long4)(0, 1, 0, 0);
            for (int i = 0; read_pipe(p, r, i, &packet) == 0; i++, last = packet)
                all[3] += packet.x != (last.x + 1) % last.y || (packet.x && packet.w != last.w + 1), all[4] += packet.w;
            commit_read_pipe(p, r);
            all[5] = get_pipe_num_packets(p);";
        let ([put, get], pipe) = (ends(&rig, "long4", &put, get), pipe(&rig, 32, 300));
        rig.run(put.set(1, *pipe), &Vec::from_iter(0..256), &[256], &[64]);
        assert_eq!(rig.run(get.set(1, *pipe), &[0; 6], &[1], &[]), [256, 300, 0, 0, 255 * 128, 0], "{group}");
    }
}

#[test]
fn a_pipe_is_no_buffer() {
    let rig = Rig::new();
    let ([put, _], pipe, buffer) = (ends(&rig, "int", "", ""), pipe(&rig, 4, 9), rig.buffer(&[0]));
    assert_eq!(ask!(clGetMemObjectInfo(*pipe, CL_MEM_TYPE)).get::<u32>(), CL_MEM_OBJECT_PIPE);
    assert_eq!(ask!(clGetPipeInfo(*pipe, CL_PIPE_MAX_PACKETS)).get::<u32>(), 9);
    assert_eq!(
        ask!(clGetKernelArgInfo(*put, 1, CL_KERNEL_ARG_TYPE_QUALIFIER)).get::<u64>(),
        CL_KERNEL_ARG_TYPE_PIPE
    );
    gives!(CL_INVALID_MEM_OBJECT, clSetKernelArg(*put, 0, 8, input(&*pipe)));
    gives!(CL_INVALID_MEM_OBJECT, clSetKernelArg(*put, 1, 8, input(&*buffer)));
    unanswered!(CL_INVALID_MEM_OBJECT, clGetPipeInfo(*buffer, CL_PIPE_PACKET_SIZE));
    refused!(CL_INVALID_MEM_OBJECT, clEnqueueCopyBuffer(*rig.queue, *pipe, *buffer, 0, 0, 4));
    creates!(CL_INVALID_PIPE_SIZE, clCreatePipe(*rig.context, 0, 4, 0, null()));
    creates!(CL_INVALID_VALUE, clCreatePipe(*rig.context, CL_MEM_READ_ONLY, 4, 4, null()));
}
