/* A Study for people, for programs, and as a picture. */
#pragma once

#include "report/output.h"
#include "report/study.h"

Writer study_write_text, study_write_json, study_write_svg;

enum { N_BUSIEST_SHOWN = 5 };
