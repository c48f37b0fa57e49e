// Does what each line of its input says, and answers "done". Tests find lines by their marks.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Work
{
    class Token { public long Number; }

    static class Early
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long Spin(int rounds)
        {
            long sum = 1;
            for (int i = 1; i < rounds; i++) sum += sum / i + 1000003 % i; // early-line
            return sum;
        }
    }

    static class Late
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long Spin(int rounds, string[] unused, List<Token> more, ref Token last)
        {
            long sum = 1;
            if (unused != null)
                sum = unused.Length;
            for (int i = 1; i < rounds; i++) sum += sum / i + 1000033 % i; // late-line
            return sum;
        }
    }

    static class Program
    {
        const int Rounds = 20000000;
        static readonly List<Token> Tokens = new List<Token>();

        static void Main()
        {
            Console.WriteLine("ready");
            for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done"))
                Obey(line);
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Obey(string line)
        {
            Token none = null;
            switch (line)
            {
                case "early": Early.Spin(Rounds); break;
                case "late": Late.Spin(Rounds, null, null, ref none); break;
                case "spin": StartSpinning(); break;
                case "allocate": Allocate(); break;
                case "suspend": SuspendAnotherThread(); break;
                case "collect": GC.Collect(); break;
                case "dynamic": RunAndDropDynamicMethods(); break;
                case "assembly": AppDomain.CurrentDomain.Load("System.Xml, Version=4.0.0.0, Culture=neutral, PublicKeyToken=b77a5c561934e089"); break;
                default: throw new ArgumentException(line);
            }
        }

        static void StartSpinning()
        {
            var spinning = new ManualResetEventSlim();
            new Thread(() => SpinForever(spinning)) { IsBackground = true }.Start();
            spinning.Wait();
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void SpinForever(ManualResetEventSlim spinning)
        {
            Early.Spin(1);
            for (spinning.Set(); ;)
                Early.Spin(int.MaxValue);
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Allocate()
        {
            for (int i = 0; i < 250; i++)
                Tokens.Add(new Token { Number = i });
        }

#pragma warning disable 618 // Thread.Suspend takes the same path as Abort and Interrupt, and can be repeated.
        static void SuspendAnotherThread()
        {
            bool done = false;
            var victim = new Thread(() =>
            {
                while (!Volatile.Read(ref done))
                    Thread.Sleep(1);
            });
            victim.Start();
            for (int until = Environment.TickCount + 700; until - Environment.TickCount > 0;)
            {
                victim.Suspend();
                victim.Resume();
            }
            Volatile.Write(ref done, true);
            victim.Join();
        }

        // Mono frees a dynamic method's code on the finalizer thread, some collections after it dies.
        static void RunAndDropDynamicMethods()
        {
            for (int i = 0; i < 10; i++)
            {
                var thread = new Thread(RunDynamicMethod);
                thread.Start();
                thread.Join();
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }

        static void RunDynamicMethod()
        {
            var method = new DynamicMethod("Fleeting", typeof(void), Type.EmptyTypes);
            method.GetILGenerator().Emit(OpCodes.Ret);
            ((Action)method.CreateDelegate(typeof(Action)))();
        }
    }
}
