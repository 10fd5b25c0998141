// The source of version1_children.bin. Applications keep binaries, so that file must never be made again.

kernel void k(global int *p, write_only pipe int in, read_only pipe int out) {
    int packet = p[0];
    reserve_id_t place = reserve_write_pipe(in, 1);
    write_pipe(in, place, 0, &packet);
    commit_write_pipe(in, place);

    clk_event_t gate = create_user_event(), taken;
    queue_t queue = get_default_queue();
    enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &gate, &taken, ^{
      read_pipe(out, p + 1);
    });
    enqueue_kernel(
        queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), 1, &taken, NULL,
        ^(local void *bytes) {
          p[2] = p[1] + get_pipe_max_packets(out);
        },
        4u);
    set_user_event_status(gate, CL_COMPLETE);
    release_event(gate);
    release_event(taken);
}
