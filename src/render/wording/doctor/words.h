#pragma once

#include "findings/facts/doctor.h"
#include "render/wording/wording.h"

namespace whydiff::doctor_facts {

// drivers.cpp
void word(const NoDriver& fact, const Finding& finding, Wording& wording);
void word(const UnloadableDriver& fact, const Finding& finding, Wording& wording);
void word(const StrayCharacters& fact, const Finding& finding, Wording& wording);
void word(const DriverFailure& fact, const Finding& finding, Wording& wording);
void word(const IdleDriver& fact, const Finding& finding, Wording& wording);
void word(const DriverConflict& fact, const Finding& finding, Wording& wording);

// devices.cpp
void word(const DuplicateDevice& fact, const Finding& finding, Wording& wording);
void word(const EmulatedDevice& fact, const Finding& finding, Wording& wording);
void word(const BinariesOnly& fact, const Finding& finding, Wording& wording);
void word(const LateMeasurement& fact, const Finding& finding, Wording& wording);
void word(const UnequalTrait& fact, const Finding& finding, Wording& wording);
void word(const UnequalFunctions& fact, const Finding& finding, Wording& wording);
void word(const InaccurateFunctions& fact, const Finding& finding, Wording& wording);
void word(const HostMayFuse& fact, const Finding& finding, Wording& wording);

// layers.cpp
void word(const LayerFailure& fact, const Finding& finding, Wording& wording);
void word(const UnloadableLayer& fact, const Finding& finding, Wording& wording);
void word(const IdleLevelZeroDriver& fact, const Finding& finding, Wording& wording);
void word(const SyclFilter& fact, const Finding& finding, Wording& wording);
void word(const PrintedCode& fact, const Finding& finding, Wording& wording);
void word(const BrokenBelow& fact, const Finding& finding, Wording& wording);
void word(const DriversLeftOut& fact, const Finding& finding, Wording& wording);
void word(const ForbiddenGpu& fact, const Finding& finding, Wording& wording);
void word(const AllWorks& fact, const Finding& finding, Wording& wording);
void word(const RegisteredDrivers& fact, const Finding& finding, Wording& wording);
void word(const ListedPlatforms& fact, const Finding& finding, Wording& wording);
void word(const ListedDrivers& fact, const Finding& finding, Wording& wording);
void word(const PartFailure& fact, const Finding& finding, Wording& wording);
void word(const Unused& fact, const Finding& finding, Wording& wording);

// pasted.cpp
void word(const PastedFailure& fact, const Finding& finding, Wording& wording);
void word(const NoPlatform& fact, const Finding& finding, Wording& wording);
void word(const NoPastedDevice& fact, const Finding& finding, Wording& wording);
void word(const UnavailableDevice& fact, const Finding& finding, Wording& wording);
void word(const EmptyPlatform& fact, const Finding& finding, Wording& wording);
void word(const NothingWasRun& fact, const Finding& finding, Wording& wording);
void word(const SeveralRuns& fact, const Finding& finding, Wording& wording);
void word(const ProcessorCount& fact, const Finding& finding, Wording& wording);
void word(const CutOff& fact, const Finding& finding, Wording& wording);
void word(const Suspicion& fact, const Finding& finding, Wording& wording);
void word(const CodeLookedUp& fact, const Finding& finding, Wording& wording);
void word(const LostMinusSign& fact, const Finding& finding, Wording& wording);

}  // namespace whydiff::doctor_facts
