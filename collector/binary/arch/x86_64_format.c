/* x86_64_format.c: spells an instruction in Intel syntax. */
#include "binary/arch.h"

#include <Zydis/Zydis.h>

bool mp_instruction_format(const uint8_t *bytes, size_t size, uint64_t address, char *text,
                           size_t text_bytes)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        ZydisFormatterSetProperty(&formatter, settings[i].property, settings[i].value);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &info, operands)) &&
           ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &info, operands,
                                                        info.operand_count_visible, text,
                                                        text_bytes, address, NULL));
}
