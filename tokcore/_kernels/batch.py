"""Many texts on all cores.

The texts are divided into tasks. Helper threads, which live for one batch and so survive no fork, take tasks in order.
The caller collects rows as they become ready, and takes a task itself whenever the next one is not.
"""

import os

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.cpython.pythread import (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_start_new_thread,
)
from cython.cimports.libc.stdlib import realloc
from cython.cimports.libc.string import memcpy
from cython.cimports.tokcore._kernels.chars import utf8_of
from cython.cimports.tokcore._kernels.memory import extend, release, reserve
from cython.cimports.tokcore._kernels.pipeline import Pipeline
from cython.cimports.tokcore._kernels.primitives import PyThread_acquire_lock_timed
from cython.cimports.tokcore._kernels.steps import Worker
from cython.cimports.tokcore._kernels.structs import (
    U8,
    Buffer,
    BufferRef,
    Bytes,
    Part,
    PartRef,
    Size,
    Task,
    TaskRef,
    Text,
)

TASK_BYTES = cython.declare(Size, 16 << 10)
# A thread and a second cache must earn their cost, which takes less text when every word is merged anew.
BYTES_PER_THREAD = cython.declare(Size, 48 << 10)
BYTES_PER_UNCACHED_THREAD = cython.declare(Size, 12 << 10)
# Ids wait in memory until the tasks before theirs are done.
MAX_TASKS_AHEAD = cython.declare(Size, 256)
MOVE_BYTES = cython.declare(Size, 1 << 20)
WAIT_MICROSECONDS = cython.declare(cython.longlong, 20_000)


def usable_cores() -> int:
    if os.environ.get("TOKENIZERS_PARALLELISM", "1").lower() in ("", "0", "f", "false", "n", "no", "off"):
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_letter(byte: U8) -> cython.bint:
    return ord("a") <= byte | 0x20 <= ord("z")


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def part_length(text: Text, length: Size) -> Size:
    at: Size
    for at in range(TASK_BYTES, length - TASK_BYTES // 2):
        if text[at] == ord(" ") and is_letter(text[at - 1]) and is_letter(text[at + 1]):
            return at
    return length


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def work_on_next(batch: "Batch", worker: Worker) -> cython.bint:
    """Do the first task that nobody has taken, if there is one."""
    PyThread_acquire_lock(batch.lock, WAIT_LOCK)
    index: Size = batch.claimed
    batch.claimed += index < batch.task_count
    PyThread_release_lock(batch.lock)
    if index >= batch.task_count:
        return False
    task: TaskRef = cython.cast(TaskRef, batch.tasks.data) + index
    parts: PartRef = cython.cast(PartRef, batch.parts.data)
    worker.room(cython.address(worker.out), 2 * TASK_BYTES)
    at: Size
    for at in range(task.first, task.end):
        before: Size = worker.out.size
        batch.pipeline.feed(worker, parts[at].text, parts[at].length)
        parts[at].size = worker.out.size - before
    task.ids, worker.out = worker.out, task.ids
    PyThread_acquire_lock(batch.lock, WAIT_LOCK)
    task.failed = worker.failed
    task.done = True
    # Taking the signal first makes it safe to give, whether or not anybody has.
    PyThread_acquire_lock_timed(batch.progress, 0, 0)
    PyThread_release_lock(batch.progress)
    PyThread_release_lock(batch.lock)
    return not worker.failed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def is_done(batch: "Batch", task: TaskRef) -> cython.bint:
    PyThread_acquire_lock(batch.lock, WAIT_LOCK)
    done: cython.bint = task.done
    PyThread_release_lock(batch.lock)
    return done


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def may_go_ahead(batch: "Batch", awaited: Size) -> cython.bint:
    PyThread_acquire_lock(batch.lock, WAIT_LOCK)
    ahead: Size = batch.claimed - awaited
    PyThread_release_lock(batch.lock)
    return ahead < MAX_TASKS_AHEAD


@cython.cfunc
@cython.exceptval(-1, check=False)
def move_tail(source: BufferRef, start: Size, target: BufferRef) -> cython.int:
    """Append `source` from `start` on to `target`, shrinking it on the way, so that the ids are never held twice."""
    size: Size = source.size - start
    if not reserve(target, size):
        raise MemoryError
    while source.size > start:
        step: Size = min(source.size - start, MOVE_BYTES)
        source.size -= step
        memcpy(target.data + target.size + source.size - start, source.data + source.size, step)
        source.data = cython.cast(Bytes, realloc(source.data, source.size + 1)) or source.data
        source.capacity = source.size + 1
    target.size += size
    return 0


@cython.final
@cython.cclass
class Helper:
    batch: cython.p_void  # not owned: the batch outlives its threads
    worker: Worker
    running: cython.p_void  # a lock that the thread holds

    def __dealloc__(self) -> None:
        if self.running:
            PyThread_free_lock(self.running)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def help(self) -> cython.void:
        while work_on_next(cython.cast(Batch, self.batch), self.worker):
            pass
        PyThread_release_lock(self.running)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def start_helping(helper: cython.p_void) -> cython.void:
    cython.cast(Helper, helper).help()


@cython.final
@cython.cclass
class Batch:
    """Call `append_row` once for each text, and `close` whatever happens."""

    def __init__(self, pipeline: Pipeline, texts: tuple) -> None:  # type: ignore[type-arg]
        self.pipeline = pipeline
        self.texts = texts
        self.helpers = []
        for text in texts:
            self.total_bytes += len(text) if isinstance(text, str) else 0
        wanted: Size = self.total_bytes // (BYTES_PER_THREAD if pipeline.max_cache_slots else BYTES_PER_UNCACHED_THREAD)
        threads: Size = min(wanted, usable_cores()) if wanted > 1 else 1
        if wanted:
            self.divide()
        self.worker = pipeline.acquire()
        for _ in range(min(threads, self.task_count) - 1):
            helper: Helper = Helper()
            helper.batch = cython.cast(cython.p_void, self)
            helper.worker = pipeline.acquire()
            helper.worker.helping = True
            helper.running = PyThread_allocate_lock()
            self.helpers.append(helper)
        # Last, since nobody would wait for a thread if anything raised after it had started.
        for helper in self.helpers:
            if helper.running:
                PyThread_acquire_lock(helper.running, WAIT_LOCK)
                if PyThread_start_new_thread(start_helping, cython.cast(cython.p_void, helper)) == -1:
                    PyThread_release_lock(helper.running)  # the others do its share

    def __dealloc__(self) -> None:
        index: Size
        for index in range(self.task_count):
            release(cython.address(cython.cast(TaskRef, self.tasks.data)[index].ids))
        release(cython.address(self.parts))
        release(cython.address(self.tasks))
        if self.lock:
            PyThread_free_lock(self.lock)
        if self.progress:
            PyThread_free_lock(self.progress)

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def divide(self) -> cython.int:
        self.lock = PyThread_allocate_lock()
        self.progress = PyThread_allocate_lock()
        if self.lock == cython.NULL or self.progress == cython.NULL:
            raise MemoryError
        task: Task = Task(0, 0, Buffer(cython.NULL, 0, 0), False, False)
        filled: Size = 0
        length: Size = 0
        for text in self.texts:
            part: Part = Part(utf8_of(text, cython.address(length)), 0, 0, False)
            while not part.ends_text:
                part.text += part.length
                part.length = part_length(part.text, length) if self.pipeline.divisible else length
                length -= part.length
                part.ends_text = length == 0
                extend(cython.address(self.parts), cython.address(part), cython.sizeof(Part))
                task.end += 1
                filled += part.length
                if filled >= TASK_BYTES:
                    extend(cython.address(self.tasks), cython.address(task), cython.sizeof(Task))
                    task.first = task.end
                    filled = 0
        extend(cython.address(self.tasks), cython.address(task), cython.sizeof(Task))
        self.task_count = self.tasks.size // cython.sizeof(Task)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def await_task(self, index: Size) -> cython.int:
        task: TaskRef = cython.cast(TaskRef, self.tasks.data) + index
        PyErr_CheckSignals()
        while not is_done(self, task):
            with cython.nogil:
                worked: cython.bint = may_go_ahead(self, index) and work_on_next(self, self.worker)
                if not worked and not self.worker.failed and not is_done(self, task):
                    PyThread_acquire_lock_timed(self.progress, WAIT_MICROSECONDS, 0)
            if self.worker.failed:
                self.worker.raise_failure()
            PyErr_CheckSignals()
        helper: Helper
        for helper in self.helpers if task.failed else ():
            if helper.worker.failed:
                raise helper.worker.error or MemoryError
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def append_row(self, row: BufferRef) -> cython.int:
        """Append the ids of the next text."""
        if self.task_count == 0:
            self.worker.out, row[0] = row[0], self.worker.out
            try:
                self.pipeline.run(self.worker, self.texts[self.next_text])
            finally:
                self.worker.out, row[0] = row[0], self.worker.out
            self.next_text += 1
            return 0
        while True:
            task: TaskRef = cython.cast(TaskRef, self.tasks.data) + self.next_task
            if self.next_part == task.first:
                self.await_task(self.next_task)
                self.read = 0
            part: PartRef = cython.cast(PartRef, self.parts.data) + self.next_part
            if part.size > MOVE_BYTES and self.next_part + 1 == task.end:
                move_tail(cython.address(task.ids), self.read, row)
            else:
                extend(row, task.ids.data + self.read, part.size)
            self.read += part.size
            self.next_part += 1
            if self.next_part == task.end:
                release(cython.address(task.ids))
                self.next_task += 1
            if part.ends_text:
                return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def close(self) -> cython.void:
        helper: Helper
        if self.helpers:
            PyThread_acquire_lock(self.lock, WAIT_LOCK)
            self.claimed = self.task_count
            PyThread_release_lock(self.lock)
        for helper in self.helpers:
            helper.worker.cancelled = True
        for helper in self.helpers:
            if helper.running:
                with cython.nogil:
                    PyThread_acquire_lock(helper.running, WAIT_LOCK)
            helper.worker.error = None
            helper.worker.failed = False
            helper.worker.finish()
        self.worker.finish()


def process_all(pipeline: Pipeline, texts: tuple) -> None:  # type: ignore[type-arg]
    """Run texts for the sake of a last step that keeps what it is given."""
    batch: Batch = Batch(pipeline, texts)
    try:
        for _ in range(len(texts)):
            batch.append_row(cython.address(batch.worker.row))
    finally:
        batch.close()
