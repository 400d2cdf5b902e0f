/* Translates an executable, and frees it. */
#include "programs/executable.h"

typedef struct {
  Executable *executable;
  Inspector *inspector;
  const Request *request;
  Arena *arenas;
  Translation *translation;
  Error *error;
  bool ok;
} Job;

static void run_job(void *context) {
  Job *job = context;
  job->ok = translate(job->inspector, job->request, job->arenas, job->translation, job->error);
}

static void drop_inner_work(Executable *executable) {
  VEC_EACH (program, executable->programs) program_release(*program);
  executable->programs.count = 0;
  for (int i = 0; i < 2; i++) arena_free(&executable->inner_arenas[i]);
}

bool executable_translate(Executable *executable, Inspector *inspector, Request request,
                          Arena arenas[2], Translation *translation, Error *error) {
  executable->id = ++executable->runtime->visits;
  request.stager_context = executable;
  request.precision = TYPE_F64;
  Job job = {executable, inspector, &request, arenas, translation, error, false};
  bool ok = arena_run(&executable->arena, run_job, &job, error) && job.ok;
  drop_inner_work(executable);
  return ok;
}

void executable_free(Executable *executable) {
  drop_inner_work(executable);
  arena_free(&executable->arena);
}
