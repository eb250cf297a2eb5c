;; A WASI preview 1 program that never ends. With an argument, it also takes more and more memory.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $count_arguments (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (func (export "_start")
    (drop (call $count_arguments (i32.const 0) (i32.const 4)))
    (loop $again
      (if (i32.gt_u (i32.load (i32.const 0)) (i32.const 1))
        (then (drop (memory.grow (i32.const 16)))))
      (br $again))))
