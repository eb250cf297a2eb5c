;; An interpreter with a 64 MiB image, for a language in which a program is its first source.
;; `run` returns the program, after growing by a page for each byte of input; `test` returns the
;; test's name, after much work that leaves a mark, at which `run` would trap.
;; The report is the request.
;; `warm` grows by a page for each byte of its request, and adds the request to a log, which an
;; empty program returns. It asks again without a leading `!`, and loops on an empty request.
;; A test without a name throws for ever, and each exception holds the one before it.
(component
  (import "neuron:host/types@1.0.0" (instance $types
    (type $kinds (enum "neuron" "input" "stack"))
    (export "failure-kind" (type $kind (eq $kinds)))
    (type $failure (record
      (field "kind" $kind)
      (field "message" string)
      (field "hint" (option string))
      (field "cause" (option u32))))
    (export "failure" (type (eq $failure)))))
  (alias export $types "failure" (type $failure))
  (type $record (record (field "name" string) (field "text" (list u8))))
  (import "source" (type $source (eq $record)))

  (core module $m
    (memory (export "memory") 1024)
    (global $free (mut i32) (i32.const 1024))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.get $free)
      (global.set $free (i32.add (global.get $free) (i32.const 4096))))
    (tag $chain (param exnref))
    (func $hoard (local $last exnref)
      (loop
        (local.set $last (block (result exnref)
          (try_table (catch_all_ref 0) (throw $chain (local.get $last)))
          (unreachable)))
        (br 0)))
    (func (export "warm") (param $text i32) (param $length i32) (result i32)
      (loop (br_if 0 (i32.eqz (local.get $length))))
      (drop (memory.grow (local.get $length)))
      (memory.copy
        (i32.add (i32.const 0x20004) (i32.load (i32.const 0x20000)))
        (local.get $text) (local.get $length))
      (i32.store (i32.const 0x20000) (i32.add (i32.load (i32.const 0x20000)) (local.get $length)))
      (i32.store (i32.const 4) (i32.eq (i32.load8_u (local.get $text)) (i32.const 33)))
      (i32.store (i32.const 8) (i32.add (local.get $text) (i32.const 1)))
      (i32.store (i32.const 12) (i32.sub (local.get $length) (i32.const 1)))
      (i32.const 0))
    (func $ok (param i32 i32) (result i32)
      (i32.store (i32.const 4) (local.get 0))
      (i32.store (i32.const 8) (local.get 1))
      (i32.const 0))
    (func (export "compile") (param $sources i32) (param $count i32) (param i32 i32) (result i32)
      (if (i32.eqz (local.get $count)) (then (unreachable)))
      (i32.store (i32.const 12) (local.get 2))
      (i32.store (i32.const 16) (local.get 3))
      (call $ok (i32.load offset=8 (local.get $sources)) (i32.load offset=12 (local.get $sources))))
    (func (export "run") (param i32 i32 i32 i32) (result i32)
      (if (i32.load (i32.const 0x100000)) (then (unreachable)))
      (drop (memory.grow (local.get 3)))
      (if (i32.eqz (local.get 1))
        (then (return (call $ok (i32.const 0x20004) (i32.load (i32.const 0x20000))))))
      (call $ok (local.get 0) (local.get 1)))
    (func (export "test") (param i32 i32 i32 i32) (result i32)
      (if (i32.eqz (local.get 3)) (then (call $hoard)))
      (memory.fill (i32.const 0x100000) (i32.const 1) (i32.const 0x1000000))
      (call $ok (local.get 2) (local.get 3))))
  (core instance $i (instantiate $m))
  (alias core export $i "memory" (core memory $memory))
  (alias core export $i "realloc" (core func $realloc))

  (func (export "compile") (param "sources" (list $source)) (param "request" string)
    (result (result (tuple (list u8) string) (error $failure)))
    (canon lift (core func $i "compile") (memory $memory) (realloc $realloc)))
  (func (export "run") (param "program" (list u8)) (param "input" string)
    (result (result string (error $failure)))
    (canon lift (core func $i "run") (memory $memory) (realloc $realloc)))
  (func (export "warm") (param "request" string) (result (result (option string) (error $failure)))
    (canon lift (core func $i "warm") (memory $memory) (realloc $realloc)))
  (func (export "test") (param "program" (list u8)) (param "name" string)
    (result (result string (error $failure)))
    (canon lift (core func $i "test") (memory $memory) (realloc $realloc))))
