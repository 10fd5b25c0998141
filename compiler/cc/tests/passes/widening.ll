; The code for 16 lanes. `src/host/vectorize/tests.rs` explains the comments.

define void @a_row_is_one_access(ITEM) {
  ; has 1 load <16 x i32>
  ; has 1 load i32
  ; has 1 store <16 x i32>
  ; has 0 br
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %same = load i32, ptr %arguments
  %sum = add i32 %own, %same
  store i32 %sum, ptr addrspace(1) %at
  ret void
}

define void @a_guard_has_a_copy_without_masks(ITEM) {
  ; has 1 @llvm.masked.load
  ; has 1 = load <16 x i32>
  ; has 1 @llvm.masked.store
  ; has 3 icmp ult i32
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %end
then:
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %square = mul i32 %own, %own
  store i32 %square, ptr addrspace(1) %at
  br label %end
end:
  ret void
}

define void @scalars_show_that_no_lane_has_a_given_id(ITEM) {
  ; has 1 = sub i32 %n, %id
  %is_chosen = icmp eq i32 %id, %n
  br i1 %is_chosen, label %then, label %end
then:
  store i32 %n, ptr addrspace(1) %p
  br label %end
end:
  ret void
}

define void @a_short_id_is_never_a_long_vector(ITEM) {
  ; has 0 x i64>
  %short = trunc i64 %item to i32
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  store i32 %short, ptr addrspace(1) %at
  ret void
}

define void @local_memory_needs_no_masked_store(ITEM) {
  ; has 0 @llvm.masked
  ; has 1 select <16 x i1>
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %end
then:
  %at = getelementptr i32, ptr addrspace(3) %local, i64 %item
  store i32 %id, ptr addrspace(3) %at
  br label %end
end:
  ret void
}

define void @spaced_bytes_are_read_up_to_the_last_and_no_further(ITEM) {
  ; has 2 load <32 x i8>
  ; has 1 , i64 14
  ; has 0 @llvm.masked
  %at = getelementptr [3 x i8], ptr addrspace(1) %p, i64 %item
  %byte = load i8, ptr addrspace(1) %at
  %to = getelementptr i8, ptr addrspace(3) %local, i64 %item
  store i8 %byte, ptr addrspace(3) %to
  ret void
}

define void @spaced_stores_leave_the_gaps_alone(ITEM) {
  ; has 16 store i32
  %at = getelementptr [2 x i32], ptr addrspace(1) %p, i64 %item
  store i32 %n, ptr addrspace(1) %at
  ret void
}

define void @mask_registers_skip_the_gaps(ITEM) {
  ; with +avx512f,+avx512bw
  ; has 1 @llvm.masked.store.v32i32
  %at = getelementptr [2 x i32], ptr addrspace(1) %p, i64 %item
  store i32 %n, ptr addrspace(1) %at
  ret void
}

define void @a_loaded_index_gathers(ITEM) {
  ; has 1 @llvm.masked.gather.v16i32
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %index = load i32, ptr addrspace(1) %at
  %far = getelementptr i32, ptr addrspace(1) %p, i32 %index
  %word = load i32, ptr addrspace(1) %far
  store i32 %word, ptr addrspace(1) %at
  ret void
}

define void @division_goes_through_doubles(ITEM) {
  ; has 1 fdiv <16 x double>
  ; has 0 sdiv
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %part = sdiv i32 %own, %n
  store i32 %part, ptr addrspace(1) %at
  ret void
}

define void @a_shuffle_by_a_constant_is_one_instruction(ITEM) {
  ; has 1 <i32 1, i32 0, i32 3, i32 2,
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %other = call i32 @__ochre_shuffle_xor(i64 -1, i32 %own, i32 1)
  store i32 %other, ptr addrspace(1) %at
  ret void
}

declare i32 @__ochre_shuffle_xor(i64, i32, i32)

define void @a_dot_product_is_two_instructions_for_each_register(ITEM) {
  ; with +avx2
  ; has 4 @llvm.x86.avx2.pmadd.wd
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %dot = call i32 @__ochre_host_dot(i32 %own, i32 %n, i1 false, i1 true)
  store i32 %dot, ptr addrspace(1) %at
  ret void
}
declare i32 @__ochre_host_dot(i32, i32, i1, i1)

define void @a_dot_product_fills_the_widest_register(ITEM) {
  ; with +avx512bw
  ; has 2 @llvm.x86.avx512.pmaddw.d.512
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %dot = call i32 @__ochre_host_dot(i32 %own, i32 %n, i1 false, i1 true)
  store i32 %dot, ptr addrspace(1) %at
  ret void
}
declare i32 @__ochre_host_dot(i32, i32, i1, i1)

define void @a_join_keeps_the_value_from_before_the_branch(ITEM) {
  ; has 1 store <16 x i32> %
  ; has 0 phi <16 x i32>
  ; has 0 undef
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load i32, ptr addrspace(1) %at
  %low = icmp ult i32 %own, %n
  br i1 %low, label %then, label %join
then:
  br label %join
join:
  %kept = phi i32 [ undef, %then ], [ %own, %0 ]
  %to = getelementptr i32, ptr addrspace(3) %local, i64 %item
  store i32 %kept, ptr addrspace(3) %to
  ret void
}

define void @a_join_keeps_a_uniform_value_from_before_the_branch(ITEM) {
  ; has 1 store i32 %n
  %low = icmp ult i32 %id, %row
  br i1 %low, label %then, label %join
then:
  br label %join
join:
  %kept = phi i32 [ poison, %then ], [ %n, %0 ]
  store i32 %kept, ptr addrspace(1) %p
  ret void
}

define void @a_join_keeps_a_linear_value_from_before_the_branch(ITEM) {
  ; has 1 getelementptr i32, ptr addrspace(1) %p, i64 %item
  ; has 1 store <16 x i32>
  %low = icmp ult i32 %id, %row
  br i1 %low, label %then, label %join
then:
  br label %join
join:
  %kept = phi i64 [ poison, %then ], [ %item, %0 ]
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %kept
  store i32 %n, ptr addrspace(1) %at
  ret void
}

define void @adjacent_volatile_accesses_stay_volatile(ITEM) {
  ; has 2 load volatile <16 x i32>
  ; has 1 store volatile <16 x i32>
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %unused = load volatile i32, ptr addrspace(1) %at
  %own = load volatile i32, ptr addrspace(1) %at
  store volatile i32 %own, ptr addrspace(1) %at
  ret void
}

define void @volatile_accesses_are_never_masked_or_gathered(ITEM) {
  ; with +avx512f,+avx512bw
  ; has 0 @llvm.masked
  ; has 2 load volatile i32
  ; has 2 store volatile i32
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %end
then:
  %at = getelementptr [2 x i32], ptr addrspace(1) %p, i64 %item
  %index = load volatile i32, ptr addrspace(1) %at
  %far = getelementptr i32, ptr addrspace(1) %p, i32 %index
  store volatile i32 %id, ptr addrspace(1) %far
  br label %end
end:
  ret void
}

define void @atomic_accesses_stay_atomic(ITEM) {
  ; has 1 load atomic i32
  ; has 1 store atomic i32
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  %own = load atomic i32, ptr addrspace(1) %at monotonic, align 4
  store atomic i32 %own, ptr addrspace(1) %at monotonic, align 4
  ret void
}

define void @a_loop_over_the_lanes_is_skipped_if_none_is_active(ITEM) {
  ; has 1 @llvm.ushl.sat.i32
  ; has 2 br i1
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %join
then:
  %shifted = call i32 @llvm.ushl.sat.i32(i32 %id, i32 %row)
  br label %join
join:
  %either = phi i32 [ %shifted, %then ], [ 0, %0 ]
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  store i32 %either, ptr addrspace(1) %at
  ret void
}

define void @a_uniform_part_of_a_guard_is_tested_first(ITEM) {
  ; has 4 br i1
  %row_is_low = icmp ult i32 %y, %n
  %inside = freeze i1 %row_is_low
  %low = icmp ult i32 %id, %n
  %both = select i1 %low, i1 %inside, i1 false
  br i1 %both, label %then, label %end
then:
  %at = getelementptr i32, ptr addrspace(1) %p, i64 %item
  store i32 1, ptr addrspace(1) %at
  br label %end
end:
  ret void
}

define void @a_masked_column_takes_narrow_offsets(ITEM) {
  ; with +avx512f,+avx512bw
  ; has 1 @llvm.masked.scatter
  ; has 1 <i64 0, i64 400, i64 800,
  %low = icmp ult i32 %id, %n
  br i1 %low, label %then, label %end
then:
  %at = getelementptr [100 x i32], ptr addrspace(1) %p, i64 %item
  store i32 1, ptr addrspace(1) %at
  br label %end
end:
  ret void
}
